/*
 * Denied paths that did not exist at launch. No mount can cover those, and Writ puts no placeholder
 * in the user's tree, so they are moved aside afterwards. A record on disk lets the worktree's next
 * run do that if this one crashes.
 */
#pragma once

#include "executor/manifest/plan.h"

struct guard;

struct guard_listener {
    void (*moved)(void *context, const char *path, const char *new_place);
    void *context;
};

/* Finishes the work of runs that crashed. `state` is the worktree's state directory. */
MUST_USE int guard_recover(const char *state, struct guard_listener listener, struct error *err);

MUST_USE int guard_begin(const char *state, const char *run_id, const struct plan *plan,
                         struct guard **out, struct error *err);

/* Takes the rules of a later plan for the same run. */
MUST_USE int guard_update(struct guard *guard, const struct plan *plan, struct error *err);

/* Once the command is dead. On failure the record stays, so the next run tries again. */
MUST_USE int guard_sweep(struct guard *guard, struct guard_listener listener, struct error *err);

void guard_free(struct guard **guard);
