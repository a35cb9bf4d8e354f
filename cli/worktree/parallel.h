/* Doing the same for many worktrees on all processors. */
#pragma once

#include "base/json.h"

/*
 * A new list of what `step` gives for each name, in order, with a JSON null for NULL. It is called
 * in child processes, so it has none of the caller's descriptors and changes none of its memory.
 * What a child fails to deliver is done again in the caller.
 */
MUST_USE json_t *parallel_map(const struct strings *names,
                              json_t *(*step)(const void *context, const char *name),
                              const void *context);
