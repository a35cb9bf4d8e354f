#include "executor/egress/wire/endpoint.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/alloc.h"

#define IPV4_AT 12

struct range {
    uint8_t prefix[16];
    unsigned bits;
    enum address_class class;
};

/* The first match counts, and the last row of each table matches everything. */
static const struct range ipv4_ranges[] = {
    {{0}, 8, ADDRESS_LOOPBACK},
    {{127}, 8, ADDRESS_LOOPBACK},
    {{169, 254}, 16, ADDRESS_LINK_LOCAL},
    {{10}, 8, ADDRESS_PRIVATE},
    {{100, 64}, 10, ADDRESS_PRIVATE},
    {{172, 16}, 12, ADDRESS_PRIVATE},
    {{192, 168}, 16, ADDRESS_PRIVATE},
    {{168, 63, 129, 16}, 32, ADDRESS_PRIVATE}, /* Azure's channel to a machine's own host */
    {{192, 0, 0}, 24, ADDRESS_RESERVED},
    {{224}, 3, ADDRESS_RESERVED},
    {{0}, 0, ADDRESS_PUBLIC},
};

static const struct range ipv6_ranges[] = {
    {{0}, 127, ADDRESS_LOOPBACK},
    {{0xfe, 0x80}, 10, ADDRESS_LINK_LOCAL},
    {{0xfe, 0xc0}, 10, ADDRESS_PRIVATE},
    {{0xfc}, 7, ADDRESS_PRIVATE},
    {{0x20, 0x01, 0, 0}, 32, ADDRESS_RESERVED}, /* Teredo */
    {{0x20}, 3, ADDRESS_PUBLIC},
    {{0}, 0, ADDRESS_RESERVED},
};

static const struct {
    uint8_t prefix[16];
    unsigned bits; /* the IPv4 address follows */
} ipv4_carriers[] = {
    {{[10] = 0xff, 0xff}, 96},
    {{0, 0x64, 0xff, 0x9b}, 96}, /* NAT64 */
    {{0x20, 0x02}, 16},          /* 6to4 */
};

static bool has_prefix(const uint8_t *address, const uint8_t *prefix, unsigned bits)
{
    for (unsigned bit = 0; bit < bits; bit++)
        if ((address[bit / 8] ^ prefix[bit / 8]) & 0x80U >> bit % 8)
            return false;
    return true;
}

static enum address_class class_in(const struct range *range, const uint8_t *address)
{
    while (!has_prefix(address, range->prefix, range->bits))
        range++;
    return range->class;
}

static enum address_class class_of(const uint8_t *address)
{
    for (size_t i = 0; i < COUNT(ipv4_carriers); i++)
        if (has_prefix(address, ipv4_carriers[i].prefix, ipv4_carriers[i].bits))
            return class_in(ipv4_ranges, address + ipv4_carriers[i].bits / 8);
    return class_in(ipv6_ranges, address);
}

enum address_class endpoint_class(const struct endpoint *endpoint)
{
    enum address_class class = class_of(endpoint->address.s6_addr);
    return class == ADDRESS_PUBLIC && endpoint->is_own ? ADDRESS_OWN : class;
}

const char *address_class_name(enum address_class class)
{
    static const char *const names[] = {
        [ADDRESS_RESERVED] = "reserved",     [ADDRESS_LOOPBACK] = "loopback",
        [ADDRESS_LINK_LOCAL] = "link-local", [ADDRESS_PRIVATE] = "private",
        [ADDRESS_OWN] = "host's own",        [ADDRESS_PUBLIC] = "public",
    };
    return names[class];
}

struct endpoint endpoint_ipv4(uint32_t address, uint16_t port)
{
    return (struct endpoint){{.s6_addr32 = {0, 0, htonl(0xffff), htonl(address)}}, .port = port};
}

struct endpoint endpoint_localhost(int family, uint16_t port)
{
    return family == AF_INET ? endpoint_ipv4(INADDR_LOOPBACK, port)
                             : (struct endpoint){in6addr_loopback, .port = port};
}

bool endpoint_parse(const char *address, uint16_t port, struct endpoint *out)
{
    *out = endpoint_ipv4(0, port);
    return inet_pton(AF_INET, address, out->address.s6_addr + IPV4_AT) == 1 ||
           inet_pton(AF_INET6, address, &out->address) == 1;
}

bool endpoint_from_socket(const void *address, size_t len, struct endpoint *out)
{
    union socket_address copy = {.v6 = {0}};
    memcpy(&copy, address, len < sizeof(copy) ? len : sizeof(copy));
    if (copy.any.sa_family == AF_INET && len >= sizeof(copy.v4))
        *out = endpoint_ipv4(ntohl(copy.v4.sin_addr.s_addr), ntohs(copy.v4.sin_port));
    else if (copy.any.sa_family == AF_INET6 && len >= offsetof(struct sockaddr_in6, sin6_scope_id))
        *out = (struct endpoint){copy.v6.sin6_addr, .port = ntohs(copy.v6.sin6_port)};
    else
        return false;
    return true;
}

socklen_t endpoint_to_socket(const struct endpoint *endpoint, int family, union socket_address *out)
{
    out->v6 = (struct sockaddr_in6){.sin6_family = (sa_family_t)family,
                                    .sin6_port = htons(endpoint->port)};
    if (family == AF_INET) {
        out->v4.sin_addr.s_addr = endpoint->address.s6_addr32[3];
        return sizeof(out->v4);
    }
    out->v6.sin6_addr = endpoint->address;
    return sizeof(out->v6);
}

int endpoint_family(const struct endpoint *endpoint)
{
    return IN6_IS_ADDR_V4MAPPED(&endpoint->address) ? AF_INET : AF_INET6;
}

bool endpoint_equals(const struct endpoint *one, const struct endpoint *other)
{
    return one->port == other->port && IN6_ARE_ADDR_EQUAL(&one->address, &other->address);
}

bool endpoint_is_within(const struct endpoint *endpoint, const struct endpoint *first,
                        unsigned bits)
{
    int family = endpoint_family(first);
    bits += family == AF_INET ? IPV4_AT * 8 : 0;
    return endpoint_family(endpoint) == family && bits <= ADDRESS_BITS &&
           has_prefix(endpoint->address.s6_addr, first->address.s6_addr, bits);
}

bool endpoint_is_localhost(const struct endpoint *endpoint)
{
    struct endpoint localhost = endpoint_localhost(endpoint_family(endpoint), endpoint->port);
    return endpoint_equals(endpoint, &localhost);
}

char *endpoint_text(const struct endpoint *endpoint)
{
    char text[INET6_ADDRSTRLEN];
    const uint8_t *address = endpoint->address.s6_addr;
    if (endpoint_family(endpoint) == AF_INET)
        return xasprintf("%s:%u", inet_ntop(AF_INET, address + IPV4_AT, text, sizeof(text)),
                         endpoint->port);
    return xasprintf("[%s]:%u", inet_ntop(AF_INET6, address, text, sizeof(text)), endpoint->port);
}
