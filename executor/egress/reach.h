/*
 * What a grant lets a run reach. No I/O. Names are in normal form, and *why is set unless the
 * effect is an allow.
 */
#pragma once

#include "executor/egress/wire/endpoint.h"
#include "policy/decide/grant.h"

/* For a `net` resource, "HOST:PORT". */
enum effect reach_host(const struct grant *grant, const char *resource, struct error *why);

/* The best effect that any port of the name has. */
enum effect reach_name(const struct grant *grant, const char *name, struct error *why);

/*
 * How every token of the chain names this address without a wildcard, as a resource that the caller
 * owns; else NULL. A parent with `net:*` has no private address, so it can pass none on.
 */
MUST_USE char *reach_spelling(const struct grant *grant, const struct endpoint *endpoint);

/*
 * For the address that a connection really goes to. One that is not public needs a spelling. A
 * public one passes unless a rule denies that very address, or there is no name to vouch for it.
 */
enum effect reach_address(const struct grant *grant, const struct endpoint *endpoint, bool by_name,
                          struct error *why);

/* Keeps those of a name's addresses that have the best effect, and gives that. */
enum effect reach_sift(const struct grant *grant, struct addresses *addresses, struct error *why);

/* Whether the port is allowed to be published. */
bool reach_publishes(const struct grant *grant, uint16_t port);
