/* Removing what the audit log no longer tells of. None of it is in any server's memory. */
#pragma once

#include "server/store/store.h"

#define PRUNING_MAX_TOKENS 2000

/* Removes the records up to and including `last`, and the runs and approvals that ended in them. */
MUST_USE int store_prune_audit(struct store *store, int64_t last, struct error *err);

/*
 * Looks at the next PRUNING_MAX_TOKENS tokens after the number in *cursor, which it advances, or
 * sets to 0 at the end. Removes those that expired before `before_s`, with their Idempotency-Keys.
 * A token stays for as long as a child does, so that no chain is ever broken.
 */
MUST_USE int store_prune_tokens(struct store *store, int64_t before_s, int64_t *cursor,
                                struct error *err);
