/* How a worktree stands against its base, and what work in it could be lost. */
#pragma once

#include "git/manage/existing.h"
#include "git/publish/unpublished.h"

struct worktree_status {
    /* From status_find_heads, which starts no process. */
    struct head head; /* the real one; empty for a worktree that is gone */
    struct head base; /* empty if there is none */
    char *working;    /* what the files started from: the private HEAD, unless the host has moved */
    bool live;

    /* From status_compare. */
    int64_t ahead;
    int64_t behind;
    bool merged; /* the base holds all of the branch's changes */

    /* From status_find_commits and status_find_files. */
    struct strings uncommitted; /* sorted; a directory that is wholly untracked ends in a slash */
    struct unpublished unpublished;
    bool commits_known; /* after a failure: `unpublished` is complete */
};

/* Each needs the lock. *out starts as the zero value, and needs standing_done after a failure. */
MUST_USE int status_find_heads(const struct worktree *worktree, struct worktree_status *out,
                               struct error *err);

/* After status_find_heads. */
MUST_USE int status_compare(const struct worktree *worktree, struct worktree_status *out,
                            struct error *err);

/* Finds the heads, and the unpublished commits. */
MUST_USE int status_find_commits(const struct worktree *worktree, struct worktree_status *out,
                                 struct error *err);

/* After that: the uncommitted files. Neither looks into submodules; see submodule_work.h. */
MUST_USE int status_find_files(struct worktree *worktree, struct worktree_status *out,
                               struct error *err);

/*
 * After status_find_heads: true if the files and the real index are known to be as the real HEAD
 * has them. That spares the sandbox from which git must look at a worker's files.
 */
bool status_is_known_clean(struct worktree *worktree, const struct worktree_status *status);

/* ERR_CONFLICT unless there are a commit and a base to compare. */
MUST_USE int status_require_base(const struct worktree_status *status, struct error *err);

/* Appends an indented line for uncommitted work, and one for unpublished work, if there is any. */
void status_describe(const struct worktree_status *status, struct buf *out);

/* Appends the first few of `names`, escaped, and how many more there are. */
void status_name_some(const struct strings *names, struct buf *out);

void status_done(struct worktree_status *status);
