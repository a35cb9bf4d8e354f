/* The large files that a worker's commits point to, which live outside git's objects. */
#pragma once

#include "git/publish/quarantine.h"

/*
 * Copies them from the private directory to the real repository. ERR_DENIED if one is not what its
 * pointer says. A pointer whose file neither side has is left as it is.
 */
MUST_USE int lfs_import(const struct worktree *worktree, const struct quarantine *quarantine,
                        struct error *err);
