/* Commits that only a worktree's private directory holds. Every call needs the lock. */
#pragma once

#include "git/private/state.h"
#include "git/repo/git.h"
#include "git/repo/refs.h"

struct unpublished {
    struct refs places; /* a private ref, "HEAD" or "stash-N", each with its commit */
    size_t own_count;   /* any further places are those of submodule_work.h */
};

MUST_USE int unpublished_find(const struct worktree *worktree, struct unpublished *out,
                              struct error *err);

/* From the refs alone, for a state whose repository may be gone. It errs towards true. */
bool unpublished_may_exist(int state, int private, const char *synced);

/* Copies a private commit into the real repository, with the checks on objects of a publish. */
MUST_USE int unpublished_import(const struct worktree *worktree, const struct git *host,
                                const char *commit, struct error *err);

/* Appends each stash but the newest, which has a ref of its own. */
void unpublished_add_stashes(int git_directory, struct refs *places);

/* Named for the commit, so that keeping never overwrites; a worker's names are not trusted. */
MUST_USE char *unpublished_kept_name(const struct worktree *worktree, const char *commit);

void unpublished_done(struct unpublished *unpublished);
