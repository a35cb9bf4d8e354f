/* Tracked files that git inside must begin to leave alone while runs are live. */
#pragma once

#include "git/private/state.h"

/* Queues a path. Takes no lock and starts no process. */
void late_hidden_queue(const struct worktree *worktree, const char *relative);

bool late_hidden_is_waiting(const struct worktree *worktree);

/* With the lock held: adds what is queued to the record's hidden paths, and tells git inside. */
MUST_USE int late_hidden_apply(struct worktree *worktree, struct error *err);
