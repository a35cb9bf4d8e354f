/*
 * The few settings that a command makes and that outlast the rewriting of the private config,
 * because they belong to files that last. Only git inside ever reads them.
 */
#pragma once

#include "git/private/state.h"

/*
 * Appends core.hooksPath, an installer's or else the user's, and the submodules set up inside.
 * Gives that path, or NULL.
 */
MUST_USE char *kept_config_format(const struct worktree *worktree, struct buf *config);
