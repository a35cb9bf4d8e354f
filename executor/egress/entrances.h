/*
 * Where no seccomp listener can hold a command's connections, they come to listeners of ours in the
 * sandbox's network: one for each granted port of the loopback, and one for all other hosts.
 */
#pragma once

#include "executor/egress/wire/endpoint.h"
#include "policy/decide/grant.h"

#define ENTRANCES_MAX 256

struct entrance {
    struct endpoint address;
    int listener;
};

/* The zero value has none. */
struct entrances {
    struct entrance items[ENTRANCES_MAX];
    size_t count;
};

/* Each takes the sandbox's namespace as `network`. An address that has one already is skipped. */
MUST_USE int entrances_add(struct entrances *entrances, int network, struct endpoint address,
                           struct error *err);

/* For each port of the loopback that the token names. */
MUST_USE int entrances_add_granted(struct entrances *entrances, int network,
                                   const struct grant *grant, struct error *err);

/* For every address beyond the loopback. Fails with ERR_UNSUPPORTED without nftables. */
MUST_USE int entrances_add_outside(struct entrances *entrances, int network, struct error *err);

/* Gives a connection that waits there, and where the command meant it to go; or -1. */
MUST_USE int entrance_accept(const struct entrance *entrance, struct endpoint *wanted);

/* Whether the pattern of a `net` right names the loopback. The port is 0 if it names none. */
MUST_USE bool entrance_parse(const char *pattern, struct endpoint *out);

void entrances_done(struct entrances *entrances);
