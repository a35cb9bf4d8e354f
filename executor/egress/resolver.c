#include "executor/egress/resolver.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "executor/egress/events.h"
#include "executor/egress/inside.h"
#include "executor/egress/reach.h"
#include "executor/egress/wire/dns.h"

#define FIRST_ALIAS (198U << 24 | 18U << 16)
#define ALIASES (1U << 17)

struct alias {
    char *name;
    struct endpoint endpoint;
};

int resolver_open(int network, const struct endpoint *address, int *socket, struct error *err)
{
    *socket = inside_socket(network, AF_INET, SOCK_DGRAM, address);
    return *socket < 0 ? error_errno(err, "cannot start the sandbox's resolver") : 0;
}

const char *resolver_name_of(const struct resolver *resolver, const struct endpoint *endpoint)
{
    for (size_t i = 0; i < resolver->alias_count; i++)
        if (IN6_ARE_ADDR_EQUAL(&resolver->aliases[i].endpoint.address, &endpoint->address))
            return resolver->aliases[i].name;
    return NULL;
}

/* A name has the same address in every run, as far as can be, since tools remember addresses. */
static const struct endpoint *alias_for(struct resolver *resolver, const char *name)
{
    for (size_t i = 0; i < resolver->alias_count; i++)
        if (strcmp(resolver->aliases[i].name, name) == 0)
            return &resolver->aliases[i].endpoint;
    if (resolver->alias_count == RESOLVER_MAX_NAMES)
        return NULL;

    uint32_t hash = 0;
    for (const char *byte = name; *byte; byte++)
        hash = hash * 31 + (unsigned char)*byte;
    struct endpoint endpoint;
    do
        endpoint = endpoint_ipv4(FIRST_ALIAS + hash++ % ALIASES, 0);
    while (resolver_name_of(resolver, &endpoint));
    struct alias *alias = APPEND(resolver->aliases, resolver->alias_count);
    *alias = (struct alias){xstrdup(name), endpoint};
    return &alias->endpoint;
}

static bool is_this_machine(const char *name)
{
    char own[HOST_NAME_MAX + 1] = "";
    return strcmp(name, "localhost") == 0 || text_ends_with(name, ".localhost") ||
           (gethostname(own, sizeof(own)) == 0 && strcasecmp(name, own) == 0);
}

static const struct endpoint *look_up(struct resolver *resolver, const struct grant *grant,
                                      const struct dns_query *query, int news)
{
    struct error why;
    if (reach_name(grant, query->name, &why) != EFFECT_DENY) {
        const struct endpoint *alias = alias_for(resolver, query->name);
        if (alias)
            return alias;
        error_format(&why, ERR_TOO_LARGE, "cannot resolve %s: a run may use %d names", query->name,
                     RESOLVER_MAX_NAMES);
    }
    /* Clients ask for both families at once, and that is one attempt. */
    if (query->wants_ipv4)
        egress_event_offer_failure(news, query->name, &why);
    return NULL;
}

void resolver_serve(struct resolver *resolver, const struct grant *grant, int news)
{
    char packet[DNS_MAX_BYTES];
    union socket_address client;
    socklen_t client_len = sizeof(client);
    ssize_t len =
        recvfrom(resolver->socket, packet, sizeof(packet), MSG_DONTWAIT, &client.any, &client_len);
    CLEANUP(dns_query_done) struct dns_query query = {0};
    if (len < 0 || !dns_parse((struct span){packet, (size_t)len}, &query))
        return;

    struct endpoint localhost = endpoint_localhost(AF_INET, 0);
    const struct endpoint *address = NULL;
    if (query.name && !text_ends_with(query.name, ".invalid"))
        address = is_this_machine(query.name) ? &localhost : look_up(resolver, grant, &query, news);
    CLEANUP(buf_done) struct buf reply = {0};
    dns_reply(&query, address, &reply);
    sendto(resolver->socket, reply.data, reply.len, MSG_DONTWAIT, &client.any, client_len);
}
