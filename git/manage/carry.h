/*
 * Taking a checkout's files from one commit to another, around the uncommitted work in them.
 * A file that is already as it should be is no obstacle.
 */
#pragma once

#include "git/manage/scratch_git.h"
#include "git/repo/changes.h"

struct carry {
    /* Set by the caller. */
    const char *old;
    const char *new;
    bool may_blend; /* merge into a file with uncommitted changes, where otherwise it is in the way
                     */

    struct scratch_git bench;
    struct changes moved; /* from `old` to `new` */
    char *from;           /* trees or commits: the files as they are, and as they will be */
    char *to;
    bool meets_local; /* a path of `moved` has uncommitted changes */
};

/* Changes no file. Unless carry_out is safe, gives ERR_CONFLICT and appends what is in the way. */
MUST_USE int carry_plan(const struct worktree *worktree, struct carry *carry,
                        struct strings *obstacles, struct error *err);

MUST_USE int carry_out(const struct carry *carry, struct error *err);

/* A part of carry_plan. Makes `from`: the index, with each path of `moved` as it is on disk. */
MUST_USE int carry_snapshot(struct carry *carry, struct strings *obstacles, struct error *err);

void carry_done(struct carry *carry);
