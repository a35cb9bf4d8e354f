/* Which workers of a plan wait for which. No I/O. */
#pragma once

#include "cli/swarm/plan.h"

/* Three passes. Each must have succeeded for every task before the next begins. */

/* Turns the names of the task's needs into indexes. */
MUST_USE int needs_find(struct swarm_plan *plan, size_t index, struct error *err);

/* Puts the task into the plan's order, after its needs. Fails on a cycle. */
MUST_USE int needs_order(struct swarm_plan *plan, size_t index, struct error *err);

/* Finds the paths that it inherits, and fails if it could not start from its needs' results. */
MUST_USE int needs_check(struct swarm_plan *plan, size_t index, struct error *err);

/* Whether the task needs the one at `index`, directly or through others. */
bool needs_follows(const struct task *task, size_t index);

bool needs_same_worktree(const struct task *one, const struct task *other);
