/* What becomes of a checkout's submodules when its branch moves. Every call needs its lock. */
#pragma once

#include "git/manage/checkout_move.h"
#include "git/private/submodules/submodules.h"

/*
 * move_with_checkout for a linked worktree or one of its submodules. It takes away the
 * submodules that the new commit no longer has, unless they hold work.
 */
MUST_USE int submodules_move_around(struct worktree *top, const struct worktree *checkout,
                                    const struct git *host, const struct move_terms *terms,
                                    struct branch_move *move, struct error *err);

/*
 * Brings a linked worktree's submodules to the commits that its index records, and checks out new
 * ones. Says which ones stay behind, and why. No run may be live.
 */
void submodules_catch_up(struct worktree *top);

/* After a move of the main checkout, whose submodules are the user's to update: says so. */
void submodules_tell_behind(const struct worktree *top, const struct git *host, const char *old,
                            const char *new);
