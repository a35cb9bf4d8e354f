/* What updating and merging share: making the commits, and moving a branch with its checkout. */
#pragma once

#include "git/manage/checkout_move.h"
#include "git/repo/history.h"

/*
 * Opens the git in which the new commits are made, and sets the rewrite's identity. First it takes
 * back what an unfinished move has left in the checkout.
 */
MUST_USE int branch_move_begin(const struct worktree *worktree, struct git *git,
                               struct rewrite *rewrite, struct error *err);

/* Brings the rewrite's commits from `git` into the repository, or refuses if it has conflicts. */
MUST_USE int branch_move_import(const struct worktree *worktree, const struct git *git,
                                const struct rewrite *rewrite, const struct move_terms *terms,
                                struct branch_move *move, struct error *err);

/*
 * Moves the branch from `old` to the rewrite's tip, with the files and the index if it is
 * checked out in `worktree`, whose lock is held. On failure, the branch has not moved.
 */
MUST_USE int branch_move_finish(struct worktree *worktree, struct rewrite *rewrite,
                                const struct move_terms *terms, struct branch_move *move,
                                struct error *err);
