/* Filters such as LFS's for a new worktree. They never run on the host, so they run afterwards. */
#pragma once

#include "git/private/state.h"
#include "git/repo/git.h"

/*
 * Checks the filtered files out again, in a sandbox with no network. `host` has just checked them
 * out as they are stored, and so they stay, with a notice, if a filter fails.
 */
MUST_USE int smudge_worktree(struct worktree *worktree, const struct git *host, struct error *err);
