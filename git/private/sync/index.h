/* The real index and the private one. Every call needs the worktree's lock. */
#pragma once

#include "git/private/state.h"
#include "git/repo/changes.h"

/* Brings the cache's digest and gitlinks of the real index up to date. Starts no process. */
MUST_USE int index_survey(struct worktree *worktree, struct error *err);

/* True if the private index is known to stage what the real one does. Starts no process. */
bool index_is_copy(const struct worktree *worktree);

/* Makes the private index a copy of the real one. */
MUST_USE int index_seed(const struct worktree *worktree, struct error *err);

/* The same with a notice, after a helper has failed with `err` on whatever a command left there. */
MUST_USE int index_start_over(const struct worktree *worktree, struct error *err);

/*
 * Gives each path its `new` entry, and touches no file. `git` is the host's runner for the real
 * index, and a helper for the private one. Doing it twice does no harm.
 */
MUST_USE int index_apply(const struct worktree *worktree, const struct git *git,
                         const struct changes *changes, struct error *err);

/* Marks the record's hidden paths skip-worktree in the private index, and unmarks earlier ones. */
MUST_USE int index_hide(struct worktree *worktree, bool alone, struct error *err);
