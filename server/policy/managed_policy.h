/* The managed policy: a file that is read at each start, and that no request can change. */
#pragma once

#include "server/server.h"

/*
 * Reads the file that the options name, else the one that the store remembers, if any, into the
 * state. Sets *changed if it is a usable policy with a new path or text, which is to be remembered.
 */
MUST_USE int managed_policy_load(struct server *server, bool *changed, struct error *err);
MUST_USE int managed_policy_remember(struct server *server, struct error *err);

/* Makes another store remember what this one does, inside a transaction of that other. */
MUST_USE int managed_policy_carry(struct store *from, struct store *to, struct error *err);
