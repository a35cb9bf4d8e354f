/*
 * Revocations and kills that the store could not take. They hold in memory until it can, or a
 * worker that fills the disk could not be stopped, and pending_file.h carries them over a restart.
 * For the writer's thread.
 */
#pragma once

#include "server/audit/audit.h"
#include "server/server.h"

/* Holds again what an earlier server left. Before any request. */
MUST_USE int pending_revocations_load(struct server *server, struct error *err);

/*
 * `ending` is {"tokens":[ID],"reason"} or {"run":ID}. Ends those that are live. True if all that is
 * held would outlast a restart.
 */
bool pending_revocations_hold(struct server *server, const struct author *author,
                              const json_t *ending);

/* Adds them all to the caller's transaction. */
MUST_USE int pending_revocations_write(struct server *server, struct error *err);

/* The same in a transaction of its own, if there are any. */
MUST_USE int pending_revocations_save(struct server *server, struct error *err);
