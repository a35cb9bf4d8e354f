/*
 * A child process that makes one TLS connection and carries plain bytes to and from it. So the
 * look-up and the handshake block nobody, the descriptor can be polled and relayed like any socket,
 * and no process of a run holds the TLS library or its keys.
 */
#pragma once

#include <sys/types.h>

#include "client/address.h"

/* The zero value is no tunnel. */
struct tunnel {
    pid_t parent;
    int process; /* a pidfd */
};

/* Gives the near end, or -1. `authorities` is as for tls_connect. */
MUST_USE int tunnel_start(const struct address *address, const char *authorities, int timeout_ms,
                          struct tunnel *out, struct error *err);

/* Call it once, when the near end is first readable. Sets errno as address_connect does. */
MUST_USE int tunnel_confirm(int fd, struct error *err);

/*
 * Ends the process. In a forked child it only lets go. A tunnel also ends when its near end closes.
 */
void tunnel_stop(struct tunnel *tunnel);
