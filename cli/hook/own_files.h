/*
 * The files in which an agent keeps a project's long output, plans and notes. They are outside the
 * worktree, and the agent tells its model to use them, so they need no right.
 */
#pragma once

#include "cli/hook/caller.h"

/*
 * Whether the real `path` is one of this project's, for a located caller. For a write it gives a
 * plan that does not exist yet to the project.
 */
bool own_files_admit(const struct hook_caller *caller, enum action action, const char *path);
