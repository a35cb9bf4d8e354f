/* The default policy in the store: installing it, and replacing an earlier release's rules once. */
#pragma once

#include "server/server.h"

/* Within the transaction that makes a new installation. */
MUST_USE int policy_defaults_install(struct store *store, const struct author *author,
                                     struct error *err);

/*
 * After the state is loaded, and before the writer starts. The store remembers that it was done,
 * so an old rule that the user brings back stays, and an old backup is upgraded once restored.
 */
MUST_USE int policy_defaults_upgrade(struct server *server, struct error *err);
