/*
 * The only place where our own git sees a worktree's files: a sandbox with no network, and a
 * throwaway git directory made from the user's settings and the real index. No hook runs there.
 */
#pragma once

#include "git/private/state.h"
#include "git/repo/git.h"

struct scratch_git {
    struct git git;
    const struct worktree *worktree;
    char *directory;
    const char *arriving; /* set before it opens: a real commit whose files it will write */
    struct keyed_service *filter;
};

/*
 * HEAD is at `commit`, or unborn for NULL. With MOUNT_WRITE every file is writable, so no program
 * of the worktree's may run: merge drivers are off, and filters start outside it. Needs the lock.
 */
MUST_USE int scratch_git_open(const struct worktree *worktree, enum mount_kind access,
                              const char *commit, struct scratch_git *out, struct error *err);

/*
 * A read-only one whose HEAD is at `working`. If that is not `published`, it is a private commit:
 * the private objects are in sight, and the index starts from it.
 */
MUST_USE int scratch_git_open_working(const struct worktree *worktree, const char *published,
                                      const char *working, struct scratch_git *out,
                                      struct error *err);

/* Accepts the zero value. */
void scratch_git_done(struct scratch_git *scratch);
