/* Revoking, for the writer's thread and a job that is alone. */
#pragma once

#include "server/api/call.h"

/* Appends the ids of the actor's live tokens in the bearer's scope. */
void revoke_find_actor(const struct call *call, const char *actor, struct strings *out);

/* The optional field "reason". The caller owns *out, even after a failure. */
MUST_USE int revoke_read_reason(const struct call *call, char **out, struct error *err);

/* Revokes those of `ids` that are live, and holds the reply until the runs below them end. */
MUST_USE int revoke_all(struct call *call, const struct strings *ids, const char *reason,
                        struct error *err);
