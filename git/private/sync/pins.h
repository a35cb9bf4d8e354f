/*
 * Refs under refs/writ/keep/ID/ in the real repository. The private directory borrows its objects,
 * and without these a `git gc` on the host could take them away. Every call needs the lock.
 *
 * Up to 1,000 objects are pinned for a worktree, and not those that only its index needs. Pins
 * outlast `git worktree remove`, until `writ gc` drops them.
 */
#pragma once

#include "git/private/state.h"

/* Appends the line for `git update-ref --stdin` that pins `commit` as the one last synced. */
void pins_format_synced(struct buf *out, const struct worktree *worktree, const char *commit);

/*
 * Pins the real objects that the worker's unpublished commits, branches and stashes need, and lets
 * go when there are none. Starts git only if that work has changed. A failure is only a notice.
 */
void pins_update(struct worktree *worktree);

/* Appends the commit of each private stash, oldest first. */
void pins_list_stashes(int git_directory, struct strings *tips);
