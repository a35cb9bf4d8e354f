/* Listening on TCP. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

#include "base/error.h"

struct listen_address {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    };
};

/* "0.0.0.0:8470", "localhost:0" or "[::1]:8470". No other name is looked up. */
MUST_USE int listen_address_parse(const char *text, struct listen_address *out, struct error *err);

bool listen_address_is_loopback(const struct listen_address *address);

/* Gives a descriptor or -1, and the URL with the port that was bound, which the caller owns. */
MUST_USE int listener_open(const struct listen_address *address, const char *scheme, char **url,
                           struct error *err);

/* As http_peer, for a connection. */
MUST_USE char *listener_name_peer(int fd);
