/*
 * TLS as a client. GnuTLS is loaded by tls_connect and not before, since loading it would add half
 * to the time of a local run. This is for the tunnel's process, whose exit releases everything.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct tls;

/*
 * Shakes hands on `fd`, and verifies that the certificate is for `host`. It must lead to one of
 * `authorities`, which are PEM, or if that is NULL to one of the system's.
 */
MUST_USE int tls_connect(int fd, const char *host, const char *authorities, int timeout_ms,
                         struct tls **out, struct error *err);

/*
 * As recv() and send() with MSG_DONTWAIT. After EAGAIN, tls_send must get the same bytes again, and
 * only EAGAIN from tls_receive shows that polling the descriptor misses nothing.
 */
ssize_t tls_receive(struct tls *tls, void *bytes, size_t len);
ssize_t tls_send(struct tls *tls, const void *bytes, size_t len);

/* Tells the server that nothing more will be sent. */
void tls_finish(struct tls *tls);
