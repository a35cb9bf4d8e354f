/*
 * Moving the real branch so that being killed at any point loses nothing. The intent is recorded
 * first, and whoever takes the lock next completes the move if the ref moved, or else forgets it.
 */
#pragma once

#include "git/publish/quarantine.h"

/*
 * Takes the quarantined objects in and swaps the branch from `old` to `new`. ERR_CONFLICT if it is
 * no longer at `old`. Success means that the branch has moved. `side` is a side branch, or NULL for
 * the worktree's own.
 */
MUST_USE int intent_apply(struct worktree *worktree, const char *side,
                          const struct quarantine *quarantine, const struct proposal *proposal,
                          struct error *err);

/* Completes or forgets the recorded intent, if there is one. */
MUST_USE int intent_settle(struct worktree *worktree, struct error *err);
