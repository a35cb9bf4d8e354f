/* An agent's events other than a tool call. */
#pragma once

#include "cli/hook/caller.h"

/* NULL for a tool call, and for an event that the agent's entry does not have. */
const struct notice *notices_find(const struct agent *agent, const json_t *event);

/* Gives the exit status. `fault` is why the caller could not be opened, or NULL. */
int notices_serve(struct hook_caller *caller, const struct notice *notice, const json_t *event,
                  const struct error *fault);
