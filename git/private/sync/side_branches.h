/*
 * Side branches: those that a worker makes beside its worktree's own. One is the worker's to move
 * while the real repository lacks it, or has it where this worktree last put it.
 */
#pragma once

#include "git/private/state.h"

/*
 * ERR_DENIED, with the reason, unless the branch is the worker's to move and no checkout is on it.
 * *real is its real commit, or stays NULL.
 */
MUST_USE int side_branches_require_movable(const struct worktree *worktree, const char *branch,
                                           char **real, struct error *err);

/* With the lock: notes that this worktree has left the branch at `commit`. Save the record next. */
MUST_USE int side_branches_note(struct worktree *worktree, const char *branch, const char *commit,
                                struct error *err);

/* The commit that was last noted for it, or NULL. The caller owns it. */
MUST_USE char *side_branches_noted(const struct worktree *worktree, const char *branch);

/* With the lock: brings the cache's `side_work` up to date. Starts git only after a change. */
MUST_USE int side_branches_find_work(struct worktree *worktree, struct error *err);
