/*
 * Where a server is: a Unix socket, plain TCP on loopback, or TLS anywhere. Nothing is looked up.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/strings.h"

enum transport { TRANSPORT_UNIX, TRANSPORT_LOOPBACK, TRANSPORT_TLS };

struct address {
    /* One spelling for each server: "unix:/ABSOLUTE", "http://IP:PORT" or "https://HOST:PORT". */
    char *url;
    enum transport transport;
    const char *place; /* inside `url`: the path, or HOST:PORT */
    char *host;        /* without brackets; NULL for a Unix socket */
    uint16_t port;
};

/* Refuses, with ERR_USAGE, any URL to which a token would travel over a network in the clear. */
MUST_USE int address_parse(const char *url, struct address *out, struct error *err);

/*
 * Appends the URLs of a list. A comma parts two only where a scheme follows, as paths may have one.
 */
void address_split_list(const char *list, struct strings *out);

/*
 * Gives a descriptor, or -1 with ERR_UNREACHABLE and the errno of connect(). The timeout does not
 * bound the look-up of a name.
 */
MUST_USE int address_connect(const struct address *address, int timeout_ms, struct error *err);

void address_copy(const struct address *address, struct address *out);
void address_done(struct address *address);
