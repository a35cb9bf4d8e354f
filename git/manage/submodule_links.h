/* Keeping the base from recording a submodule's commit that the user could not check out. */
#pragma once

#include "git/private/submodules/submodules.h"

/*
 * ERR_CONFLICT if `tip` has, since it left `base`, recorded a commit that the main checkout's
 * submodule lacks; or, for a submodule that it has not set up, one that only this worktree has.
 * A worker's commit is then copied to where the user can fetch it. Needs the worktree's lock.
 */
MUST_USE int submodules_check_links(struct worktree *top, const char *base, const char *tip,
                                    struct error *err);
