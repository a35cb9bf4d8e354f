/* The `.git` of a submodule in a linked worktree, which `git rm` and `rm -r` have to remove. */
#pragma once

#include "executor/guard/guard.h"

/*
 * For the removal of a mount of the command's own. If that is the cover of such a `.git`, removes
 * the host's file, as `git submodule deinit` would: the repository stays. Gives 0 or a handler's
 * result.
 */
int submodule_entry_remove(struct guard *guard, const struct file_change *change);
