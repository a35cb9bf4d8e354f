/*
 * Checking and making one move of a real branch, with the worktree's lock held. `side` is the full
 * name of a side branch, or NULL for the worktree's own.
 */
#pragma once

#include "git/publish/commit_check.h"

/* Finds the faults of a move to `tip`, and makes none. ERR_DENIED if something else refuses it. */
MUST_USE int move_rehearse(struct worktree *worktree, const char *side, const char *tip,
                           const struct publish_authority *authority, struct faults *out,
                           struct error *err);

/* Fills in `result`, which has the `branch` and the `new_commit`. A refusal is a result. */
MUST_USE int move_publish(struct worktree *worktree, const char *side,
                          const struct publish_authority *authority, struct publish_result *result,
                          struct error *err);

/* ERR_DENIED, with the reason, if this side branch stays private whatever it holds. */
MUST_USE int move_require_side(const struct worktree *worktree, const char *side,
                               const struct publish_authority *authority, struct error *err);
