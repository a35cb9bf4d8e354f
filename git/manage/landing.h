/* What updating and merging share: making the commits, and moving a branch with its checkout. */
#pragma once

#include "git/manage/upkeep.h"
#include "git/repo/history.h"

/*
 * Opens the git in which the new commits are made, and sets the rewrite's identity. First it takes
 * back what an unfinished landing has left in the checkout.
 */
MUST_USE int landing_begin(const struct worktree *worktree, struct git *git,
                           struct rewrite *rewrite, struct error *err);

struct landing_terms {
    const char *source_commit;
    bool may_blend;              /* see carry.h */
    const char *conflict_advice; /* for commits that conflict */
    struct notary notary;
};

/* Brings the rewrite's commits from `git` into the repository, or refuses if it has conflicts. */
MUST_USE int landing_import(const struct worktree *worktree, const struct git *git,
                            const struct rewrite *rewrite, const struct landing_terms *terms,
                            struct landing *landing, struct error *err);

/*
 * Moves the landing's branch from `old` to the rewrite's tip, with the files and the index if it is
 * checked out in `worktree`, whose lock is held. On failure, the branch has not moved.
 */
MUST_USE int landing_finish(struct worktree *worktree, struct rewrite *rewrite,
                            const struct landing_terms *terms, struct landing *landing,
                            struct error *err);

/* The last part of that: the files, the index and the branch. The terms may have no notary. */
MUST_USE int landing_move_checkout(const struct worktree *worktree, const struct git *host,
                                   const struct landing_terms *terms, struct landing *landing,
                                   struct error *err);
