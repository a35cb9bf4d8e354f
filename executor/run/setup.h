/*
 * Part of the manifest stage: see that the worktree has the result of writ.json's setup. If that
 * must be run first, `writ setup` does it in a process of its own, which never has this run's
 * token.
 */
#pragma once

#include "executor/run/admit.h"
#include "git/worktree.h"

/* Also returns 0 if the run is ended meanwhile, which the launch stage then finds. */
MUST_USE int run_setup(const struct order *order, const struct caller *caller,
                       const struct verified *verified, struct lease *lease,
                       struct worktree *worktree, struct error *err);
