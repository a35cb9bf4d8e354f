/*
 * A squash does not have the branch as a parent, so git forgets that it was merged, and a later
 * merge would miss whatever the worker has taken back since. A note in the worktree's real git
 * directory remembers it.
 */
#pragma once

#include "git/private/state.h"
#include "git/repo/git.h"

/* Before the base moves from `base` to `squash`, which has the changes of `tip`. */
MUST_USE int squashes_note(const struct worktree *worktree, const struct git *git, const char *base,
                           const char *tip, const char *squash, struct error *err);

/*
 * What to compare the worktree's branch with: `base`, or a throwaway commit in the quarantine `git`
 * that has its tree, and the tip that was last squashed into it as a further parent.
 */
MUST_USE int squashes_stand_in(const struct worktree *worktree, const struct git *git,
                               const char *base, char **out, struct error *err);

/* history_is_absorbed, for that stand-in. */
MUST_USE int squashes_is_absorbed(const struct worktree *worktree, const struct git *git,
                                  const char *base, const char *tip, bool *out, struct error *err);
