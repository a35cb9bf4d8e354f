/*
 * Merging and rebasing from objects alone. In the quarantine's git, which has no files and no
 * settings, nothing that a worker wrote can choose how that is done. The caller owns each *out.
 */
#pragma once

#include "git/repo/git.h"
#include "git/repo/refs.h"

MUST_USE int history_tree_of(const struct git *git, const char *object, char **out,
                             struct error *err);

/* A throwaway commit, which tells git what a tree has grown from. `second` may be NULL. */
MUST_USE int history_graft(const struct git *git, const char *tree, const char *parent,
                           const char *second, char **out, struct error *err);

/* ERR_CONFLICT if the two have no history in common. */
MUST_USE int history_fork_point(const struct git *git, const char *base, const char *tip,
                                char **out, struct error *err);

/* Counts the commits that only `tip` has, and those that only `base` has. */
MUST_USE int history_count(const struct git *git, const char *base, const char *tip, int64_t *ahead,
                           int64_t *behind, struct error *err);

/* Does `base` hold the changes of `tip`, as after a squash or a rebase? */
MUST_USE int history_is_absorbed(const struct git *git, const char *base, const char *tip,
                                 bool *out, struct error *err);

/* Merges two trees that grew from the commit `ancestor`. If they conflict, *out is NULL. */
MUST_USE int history_merge_trees(const struct git *git, const char *ancestor, const char *ours,
                                 const char *theirs, char **out, struct strings *conflicts,
                                 struct error *err);

/* The origin of a merge, which adds nothing of its own. */
#define ORIGIN_NONE ""

/* New commits, and the branch's new tip. */
struct rewrite {
    char *identity;      /* the committer, with the time; the caller sets it */
    char *stand_in;      /* or NULL: a merge or squash reads this in place of its first parent */
    char *tip;           /* NULL after a conflict */
    struct refs origins; /* unsorted: a new commit, once for each value that it stands for */
    struct strings conflicts;
};

/* Makes a commit that merges `theirs` into `ours`. */
MUST_USE int history_merge(const struct git *git, const char *ours, const char *theirs,
                           const char *message, struct rewrite *rewrite, struct error *err);

/* Makes one commit on `base` with all that such a merge would bring. */
MUST_USE int history_squash(const struct git *git, const char *base, const char *tip,
                            struct rewrite *rewrite, struct error *err);

/* Replays commits, none of them a merge, onto `base`. Drops those whose changes it has. */
MUST_USE int history_rebase(const struct git *git, const char *base, const char *tip,
                            struct rewrite *rewrite, struct error *err);

/* Is any commit that only `tip` has a merge? */
MUST_USE int history_has_merge(const struct git *git, const char *base, const char *tip, bool *out,
                               struct error *err);

/* Has `made` stand for `replaced`, or for what that stands for in `earlier`. */
void rewrite_inherit(struct rewrite *rewrite, const char *made, const char *replaced,
                     const struct refs *earlier);

void rewrite_done(struct rewrite *rewrite);
