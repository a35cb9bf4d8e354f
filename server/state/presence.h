/*
 * Which runs and askers are still there. Each talks to one server, and any server may give it up,
 * so servers pass on whom they have heard from. For the writer's thread alone.
 */
#pragma once

#include "server/state/state.h"

/* Appends the ids of those that this server has heard from since the last call. */
void presence_collect(struct state *state, struct strings *ids);

/* Another server has heard from these. */
void presence_take(struct state *state, const struct strings *ids);

/* This server could not hear for a while, which is held against nobody. */
void presence_restart(struct state *state);
