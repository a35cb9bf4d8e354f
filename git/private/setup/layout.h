/* Working out what lies around a worktree, and what in it git on the host would obey. */
#pragma once

#include "git/private/state.h"

/*
 * Fills in the layout's `foreign` and `guarded` from the cache, which it first brings up to date.
 */
MUST_USE int layout_update(struct worktree *worktree, struct error *err);
