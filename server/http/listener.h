/* Listening on loopback TCP. */
#pragma once

#include <netinet/in.h>

#include "base/error.h"

struct listen_address {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    };
};

/* "127.0.0.1:8470", "localhost:0" or "[::1]:8470". Anything beyond loopback is ERR_USAGE. */
MUST_USE int listen_address_parse(const char *text, struct listen_address *out, struct error *err);

/* Gives a descriptor or -1, and the URL with the port that was bound, which the caller owns. */
MUST_USE int listener_open(const struct listen_address *address, char **url, struct error *err);
