/* Files that git inside could not update when it took in the base's changes to them. */
#pragma once

#include "git/private/state.h"
#include "git/publish/publish.h"

/*
 * After a publish, with the lock held: brings each such file on the host up to date. A worker can
 * commit anything for a file that it cannot write, so the content is only ever the real base
 * branch's. A file that the user has changed stays. A failure is only a notice.
 */
void frozen_files_follow(struct worktree *worktree, const struct publish_authority *authority);
