/* The managed policy: a file that is read at each start, and that no request can change. */
#pragma once

#include "server/server.h"

/*
 * Reads the file that the options name, else the one that the store remembers, if any, into the
 * state. The store hears of a new path or text only once it has proved to be a usable policy.
 */
MUST_USE int managed_policy_load(struct server *server, struct error *err);

/* Makes another store remember what this one does, inside a transaction of that other. */
MUST_USE int managed_policy_carry(struct store *from, struct store *to, struct error *err);
