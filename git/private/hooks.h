/* The repository's hooks: showing them inside, and finding those that live among its files. */
#pragma once

#include "git/private/state.h"

/* Where the hook `name` leads in one step if it is a link, else NULL. The target may not exist. */
MUST_USE char *hooks_link_target(const char *directory, const char *name);

/*
 * `path` relative to the root, or to the main checkout, from which a merge would carry a change to
 * it. NULL if it is in neither, or is in their .git.
 */
const char *hooks_place_in_tree(const struct worktree *worktree, const char *path);

/* Mounts the settings' hooks read-only. A link into the tree leads to this worktree's copy. */
MUST_USE int hooks_mount(const struct worktree *worktree, struct manifest *manifest,
                         struct error *err);
