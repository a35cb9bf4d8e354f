/* Telling without a process that `git status` would find no changed or untracked file. */
#pragma once

#include "git/repo/ignore.h"
#include "git/repo/tracked.h"

/*
 * For the files below `ignore->root`, which a command may be changing. False means only that git
 * must be asked, as it always must with submodules or in a sparse checkout.
 */
bool tree_is_clean(const struct tracked *tracked, struct ignore *ignore);
