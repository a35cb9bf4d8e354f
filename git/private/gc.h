/* Whether a `git gc` is at work on the real repository. One can start at any moment after. */
#pragma once

#include "git/private/state.h"

enum gc_activity {
    GC_IDLE,
    GC_PACKING, /* it spares new loose objects */
    GC_PRUNING, /* with --prune=, it may take them even if a ref reaches them by now */
};

enum gc_activity gc_activity(const struct worktree *worktree);
