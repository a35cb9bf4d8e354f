/* Resolving and connecting on the host. Both block. */
#pragma once

#include "base/error.h"
#include "executor/egress/wire/endpoint.h"

MUST_USE int dial_resolve(const char *name, uint16_t port, struct addresses *out,
                          struct error *err);

/* Sets `is_own` in each public one of the addresses that an interface of the host has. */
MUST_USE int dial_mark_own(struct endpoint *addresses, size_t count, struct error *err);

/*
 * Tries the addresses in order, starting the next if one is slow. Gives a non-blocking socket and
 * the address that answered first, or -1 and errno.
 */
MUST_USE int dial_any(const struct addresses *addresses, struct endpoint *reached);
