/*
 * The sandbox's resolver. It forwards nothing: a name that may be reached gets a made-up address
 * in 198.18.0.0/15, which stands for that name when the command connects to it.
 */
#pragma once

#include "executor/egress/wire/endpoint.h"
#include "policy/decide/grant.h"

#define RESOLVER_PORT 53
#define RESOLVER_MAX_NAMES 8192

struct resolver {
    int socket; /* inside the sandbox */
    struct alias *aliases;
    size_t alias_count;
};

/* Makes its socket, in the namespace `network`. */
MUST_USE int resolver_open(int network, const struct endpoint *address, int *socket,
                           struct error *err);

/* Answers one query, and tells `news` (news.h) of a refusal. Never waits for the command. */
void resolver_serve(struct resolver *resolver, const struct grant *grant, int news);

/* The name that an address stands for, or NULL. */
const char *resolver_name_of(const struct resolver *resolver, const struct endpoint *endpoint);
