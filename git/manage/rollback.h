/*
 * Taking back a carry that did not finish, as after a full disk or a kill. A note in the state
 * directory tells which files it would have written, so that they are not taken for the user's.
 */
#pragma once

#include "git/manage/carry.h"

/* Between carry_plan and carry_out. */
MUST_USE int rollback_note(const struct carry *carry, struct error *err);

/* Once the branch has moved. */
void rollback_forget(const struct worktree *worktree);

bool rollback_is_due(const struct worktree *worktree);

/*
 * Puts back the files and index entries that the noted carry has written, wholly or in part. What
 * the user has changed or committed since stays. Needs the lock, and no open bench.
 */
MUST_USE int rollback_run(const struct worktree *worktree, const struct git *host, const char *head,
                          struct error *err);
