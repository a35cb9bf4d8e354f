/* As much of DNS as a resolver needs that makes up its answers. No I/O. */
#pragma once

#include "base/buf.h"
#include "executor/egress/wire/endpoint.h"

#define DNS_MAX_BYTES 1232

/* The zero value is safe to pass to dns_query_done. */
struct dns_query {
    struct span asked; /* the header and the question, borrowed */
    char *name;        /* in normal form; NULL if no host can have such a name */
    bool wants_ipv4;
};

/* False unless the untrusted packet is a query with one question. */
MUST_USE bool dns_parse(struct span packet, struct dns_query *out);

/* The reply for a name with this one IPv4 address, or for one that does not exist if it is NULL. */
void dns_reply(const struct dns_query *query, const struct endpoint *address, struct buf *out);

void dns_query_done(struct dns_query *query);
