/*
 * Taking back an update of files that did not finish, as after a full disk or a kill. A note in the
 * state directory tells which files it would have written, so that they are not taken for the
 * user's.
 */
#pragma once

#include "git/manage/file_update.h"

/* Between file_update_plan and file_update_apply. */
MUST_USE int rollback_note(const struct file_update *update, struct error *err);

/* Once the branch has moved. */
void rollback_forget(const struct worktree *worktree);

bool rollback_is_due(const struct worktree *worktree);

/*
 * Puts back the files and index entries that the noted update has written, wholly or in part. What
 * the user has changed or committed since stays. Needs the lock, and no open scratch git.
 */
MUST_USE int rollback_run(const struct worktree *worktree, const struct git *host, const char *head,
                          struct error *err);
