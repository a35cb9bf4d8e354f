/* The hooks that would guard a commit on the host, and running them on a merge in a sandbox. */
#pragma once

#include "git/manage/manage.h"

/* With the lock. */
bool commit_hooks_exist(const struct worktree *worktree);

/*
 * Readies `scratch`, a new worktree at the candidate, and gives the shell line that runs the hooks
 * there. They see the base as HEAD, and all that would land as staged.
 */
MUST_USE int commit_hooks_prepare(const struct worktree *scratch, const struct candidate *candidate,
                                  char **line, struct error *err);
