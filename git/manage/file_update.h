/*
 * Taking a checkout's files from one commit to another, around the uncommitted work in them.
 * A file that is already as it should be is no obstacle.
 */
#pragma once

#include "git/manage/scratch_git.h"
#include "git/repo/changes.h"

struct file_update {
    /* Set by the caller. */
    const char *old;
    const char *new;
    bool may_blend; /* merge into a file with uncommitted changes, where otherwise it is in the way
                     */

    struct scratch_git scratch;
    struct changes moved; /* from `old` to `new` */
    char *from;           /* trees or commits: the files as they are, and as they will be */
    char *to;
    bool meets_local; /* a path of `moved` has uncommitted changes */
};

/* Changes no file. Unless file_update_apply is safe, gives ERR_CONFLICT and appends what is in the
 * way. */
MUST_USE int file_update_plan(const struct worktree *worktree, struct file_update *update,
                              struct strings *obstacles, struct error *err);

MUST_USE int file_update_apply(const struct file_update *update, struct error *err);

/* A part of file_update_plan. Makes `from`: the index, with each path of `moved` as it is on disk.
 */
MUST_USE int file_update_snapshot(struct file_update *update, struct strings *obstacles,
                                  struct error *err);

void file_update_done(struct file_update *update);
