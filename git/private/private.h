/* The files of the private git directory that we generate, and the mounts that go with them. */
#pragma once

#include "git/private/state.h"

#define PRIVATE_ALTERNATES "objects/info/alternates"

/*
 * Writes the config, the ignore rules and the alternates, unless they are as they should be.
 * If other runs are live, their config is left alone.
 */
MUST_USE int private_install(struct worktree *worktree, bool alone, struct error *err);

/* Removes the locks that a killed git left. Only when no other run is live. */
MUST_USE int private_sweep_locks(const struct worktree *worktree, struct error *err);

/* Is a rebase or `git am` under way? */
bool private_is_rebasing(const struct worktree *worktree);

/* Appends a file of the user's, unless it is missing or `path` is NULL. */
MUST_USE int private_read_optional(const char *path, struct buf *out, struct error *err);

/* Copies a file of the user's to `name` beneath `top`; if it is missing or empty, removes that. */
MUST_USE int private_copy_as(const char *source, int top, const char *name, struct error *err);

/* The same for `directory`/`name`. */
MUST_USE int private_copy(const char *directory, const char *name, int top, struct error *err);

/* The real objects, read-only, where the private alternates expect them. */
void private_mount_objects(const struct worktree *worktree, struct manifest *manifest);

/* Everything that git needs inside, apart from the worktree's files. */
MUST_USE int private_mount(const struct worktree *worktree, struct manifest *manifest,
                           struct error *err);
