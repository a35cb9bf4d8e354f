/*
 * Making a linked worktree, in two steps so that many can be made at once. Unlike `git worktree
 * add`, the first shows other git processes all of a worktree's records or none.
 */
#pragma once

#include "git/private/state.h"
#include "git/repo/git.h"

/* Registers REPO.worktrees/NAME, empty and on writ/NAME, unless it is there by now. */
MUST_USE int create_register(const struct worktree_options *options, struct error *err);

/* Has it been registered but not yet filled? */
bool create_is_unfinished(const struct worktree *worktree);

/* Makes the branch and checks the files out. Needs the lock, and the settings up to date. */
MUST_USE int create_finish(struct worktree *worktree, struct error *err);

/* After a failure: takes back the registration and the files of an unfinished worktree. */
void create_abandon(const struct worktree *worktree);

/* Writes the index and the files of an empty checkout. `host` is from runner_host. */
MUST_USE int create_fill(struct worktree *worktree, struct git *host, const char *commit,
                         struct error *err);
