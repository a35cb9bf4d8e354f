/* How a worktree stands against its base, and what work in it could be lost. */
#pragma once

#include "git/manage/hold.h"
#include "git/manage/unpublished.h"

struct standing {
    /* From standing_locate, which starts no process. */
    struct head head; /* the real one; empty for a worktree that is gone */
    struct head base; /* empty if there is none */
    char *working;    /* what the files started from: the private HEAD, unless the host has moved */
    bool live;

    /* From standing_compare. */
    int64_t ahead;
    int64_t behind;
    bool merged; /* the base holds all of the branch's changes */

    /* From standing_survey. */
    struct strings uncommitted; /* sorted; a directory that is wholly untracked ends in a slash */
    struct unpublished unpublished;
    bool commits_known; /* after a failure: `unpublished` is complete */
};

/* Each needs the lock. *out starts as the zero value, and needs standing_done after a failure. */
MUST_USE int standing_locate(const struct worktree *worktree, struct standing *out,
                             struct error *err);

/* After standing_locate. */
MUST_USE int standing_compare(const struct worktree *worktree, struct standing *out,
                              struct error *err);

/* Locates, and finds the uncommitted and the unpublished work. */
MUST_USE int standing_survey(struct worktree *worktree, struct standing *out, struct error *err);

/* ERR_CONFLICT unless there are a commit and a base to compare. */
MUST_USE int standing_require_base(const struct standing *standing, struct error *err);

/* Appends an indented line for uncommitted work, and one for unpublished work, if there is any. */
void standing_describe(const struct standing *standing, struct buf *out);

/* Appends the first few of `names`, escaped, and how many more there are. */
void standing_name_some(const struct strings *names, struct buf *out);

void standing_done(struct standing *standing);
