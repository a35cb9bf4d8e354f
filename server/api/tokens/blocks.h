/* Blocked actors, for the writer's thread. */
#pragma once

#include "server/api/call.h"

#define ITEM_BLOCK "block"

/* For a job that is alone. It needs admin:tokens, and puts "blocked" in the reply. */
MUST_USE int blocks_add(struct call *call, const char *actor, const char *reason,
                        struct error *err);

/* ERR_DENIED if the actor is blocked. */
MUST_USE int blocks_refuse(const struct call *call, const char *actor, struct error *err);
