/* Brings a private git directory up to date for a run, and adds its mounts to the manifest. */
#pragma once

#include "git/private/state.h"

/* With the lock held and the settings read: worktree_enter for a worktree or for a submodule. */
MUST_USE int private_prepare(struct worktree *worktree, const struct worktree_view *view,
                             enum company company, struct manifest *manifest, struct error *err);
