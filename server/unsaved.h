/*
 * Revocations that the store could not take. They hold in memory until it can, or a worker that
 * fills the disk could not be stopped. None is acknowledged before then. For the writer's thread.
 */
#pragma once

#include "server/audit/audit.h"
#include "server/server.h"

/* `revocation` is {"tokens":[ID],"reason"}. Ends those of its tokens that are live. */
void unsaved_hold(struct server *server, const struct author *author, json_t *revocation);

/* Adds them all to the caller's transaction. */
MUST_USE int unsaved_write(struct server *server, struct error *err);

/* The same in a transaction of its own, if there are any. */
MUST_USE int unsaved_save(struct server *server, struct error *err);
