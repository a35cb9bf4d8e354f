/*
 * Claude Code and Codex run a call's hooks side by side, and take the rewrite of the one that ends
 * last. If another hook's took the place of ours, the command would run outside the sandbox.
 */
#pragma once

#include "cli/hook/caller.h"

/*
 * Returns once the other hooks of this call have ended, wherever they were configured. False if we
 * cannot be sure to answer last: one is no process, or the agent's processes cannot be seen.
 */
bool other_hooks_outlast(struct hook_caller *caller);
