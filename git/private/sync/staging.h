/*
 * Showing a worker what the user has staged on the host. Only what changed there since it was last
 * shown is carried over, so the worker's own staging stays. Every call needs the worktree's lock,
 * and leaves saving the record to its caller.
 */
#pragma once

#include "git/private/state.h"
#include "git/repo/changes.h"

/* Has the real index changed since it was last shown? Call index_survey first. */
bool staging_is_stale(const struct worktree *worktree);

/*
 * Records what is staged over `commit` now. Appends what is staged no longer to `undone`, and what
 * is newly staged to `fresh`, each ready for index_apply.
 */
MUST_USE int staging_take(struct worktree *worktree, const char *commit, struct changes *undone,
                          struct changes *fresh, struct error *err);

/* Applies a published move's `changes` to the real index. They do not count as the user's staging.
 */
MUST_USE int staging_publish(struct worktree *worktree, const struct git *host,
                             const struct changes *changes, struct error *err);

/* Appends the paths that are staged now, sorted. Starts git only if the index or HEAD has moved. */
MUST_USE int staging_list(struct worktree *worktree, struct strings *out, struct error *err);
