/* Opening a worktree to look after it, not to run in it. Nothing here creates one. */
#pragma once

#include "git/private/state.h"

/*
 * Appends the name of each checkout, and "NAME@ID" for each state in `writ_home` that a removed
 * worktree of the repository has left behind.
 */
MUST_USE int worktree_list_names(const struct worktree_options *options, struct strings *out,
                                 struct error *err);

/* Takes any of those names. Free it with worktree_close. */
MUST_USE int worktree_open_existing(const struct worktree_options *options, struct worktree **out,
                                    struct error *err);

/* state_locked, with the settings up to date and an interrupted publish settled. */
MUST_USE int worktree_locked(struct worktree *worktree,
                             int (*step)(struct worktree *worktree, void *argument,
                                         struct error *err),
                             void *argument, struct error *err);

enum worktree_kind {
    WORKTREE_MAIN,
    WORKTREE_LINKED,
    WORKTREE_MISSING, /* git knows it, but its directory is deleted or no longer leads to git */
    WORKTREE_GONE,    /* only its state is left; `admin` and the root are the main checkout's */
};

enum worktree_kind worktree_kind(const struct worktree *worktree);

/* Without the lock: gives a run that has just been ended a moment to let go. */
MUST_USE int worktree_await_idle(struct worktree *worktree, struct error *err);

/* With the lock: ERR_CONFLICT if a run is live. */
MUST_USE int worktree_require_idle(const struct worktree *worktree, struct error *err);

/* Is a merge, a rebase or the like under way in this git directory, real or private? */
bool operation_in_progress(int git_directory);
