/* An IP address with a port, and what kind of place it is. No I/O. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

#include "base/macros.h"

struct endpoint {
    struct in6_addr address; /* an IPv4 address is held as ::ffff:A.B.C.D */
    uint16_t port;
    bool is_own; /* known to be one of the host's (dial.h) */
};

#define ADDRESS_BITS 128
#define ADDRESSES_MAX 16

/* Of one host, the preferred first. */
struct addresses {
    struct endpoint items[ADDRESSES_MAX];
    size_t count;
};

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

enum address_class {
    ADDRESS_RESERVED, /* multicast, broadcast, unassigned */
    ADDRESS_LOOPBACK, /* the unspecified address too, which leads there */
    ADDRESS_LINK_LOCAL,
    ADDRESS_PRIVATE,
    ADDRESS_OWN, /* public, but from the host it leads to the host, past any firewall */
    ADDRESS_PUBLIC,
};

/* `address` is in host byte order. */
struct endpoint endpoint_ipv4(uint32_t address, uint16_t port);

/* 127.0.0.1 for AF_INET, and ::1 for AF_INET6. */
struct endpoint endpoint_localhost(int family, uint16_t port);

/* From an address as inet_pton reads it, of either family. */
MUST_USE bool endpoint_parse(const char *address, uint16_t port, struct endpoint *out);

/* False for another family, or too few bytes. */
MUST_USE bool endpoint_from_socket(const void *address, size_t len, struct endpoint *out);

/* For a socket of `family`, which may be AF_INET only for an IPv4 address. Gives the length. */
socklen_t endpoint_to_socket(const struct endpoint *endpoint, int family,
                             union socket_address *out);

int endpoint_family(const struct endpoint *endpoint);
bool endpoint_equals(const struct endpoint *one, const struct endpoint *other);

/* Whether it lies in the range `first`/`bits`, where `bits` counts in the family of `first`. */
bool endpoint_is_within(const struct endpoint *endpoint, const struct endpoint *first,
                        unsigned bits);

/* One of the two addresses that "localhost" means. */
bool endpoint_is_localhost(const struct endpoint *endpoint);

/* In the normal form of a `net` resource: "192.0.2.1:80", "[::1]:80". */
MUST_USE char *endpoint_text(const struct endpoint *endpoint);

/* An IPv6 address that a gateway would translate has the class of the IPv4 address in it. */
enum address_class endpoint_class(const struct endpoint *endpoint);
const char *address_class_name(enum address_class class);
