/* Claude Code's worktrees, made and removed by Writ. Each needs the token's `worktree` right. */
#pragma once

#include "cli/hook/caller.h"

/* Prints the path of the worktree that the event's "name" names, which it makes if need be. */
MUST_USE int worktrees_create(struct hook_caller *caller, const json_t *event, struct error *err);

/* Removes the one at "worktree_path", unless it has work that is nowhere else. */
MUST_USE int worktrees_remove(struct hook_caller *caller, const json_t *event, struct error *err);
