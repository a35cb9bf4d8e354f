/*
 * The places where we run git, each with the worktree's lock held. Only runner_files sees the
 * worktree's files, or takes settings from a private directory. Free each with git_done.
 */
#pragma once

#include "git/private/state.h"
#include "git/repo/git.h"

/* On the host, with the user's configuration as it is. */
MUST_USE int runner_user(const struct worktree *worktree, struct git *out, struct error *err);

/* On the host, in the real repository, with its filters and hooks turned off. */
MUST_USE int runner_host(const struct worktree *worktree, struct git *out, struct error *err);

/*
 * On the host, in a new and empty repository that borrows the real objects and has no settings:
 * the place to look at objects that a worker made. It lasts until the next one is made.
 */
MUST_USE int runner_quarantine(const struct worktree *worktree, struct git *out, struct error *err);

/* The like, only for reading real objects. To it, one that a partial clone lacks is just missing.
 */
MUST_USE int runner_objects(const struct worktree *worktree, struct git *out, struct error *err);

/* In a sandbox, on the private objects and index. `access` is MOUNT_READ or MOUNT_WRITE. */
MUST_USE int runner_helper(const struct worktree *worktree, enum mount_kind access, struct git *out,
                           struct error *err);

/* In a sandbox, on the worktree's files. The caller mounts a private directory that no run has
 * used. */
MUST_USE int runner_files(const struct worktree *worktree, enum mount_kind access, struct git *out,
                          struct error *err);

/*
 * The same, read-only, in the git directory at `place` in the private one. This alone takes a
 * worker's refs and settings, so its answers are the worker's word.
 */
MUST_USE int runner_private(const struct worktree *worktree, const char *place, struct git *out,
                            struct error *err);

/* Frees the space that the quarantine takes. */
MUST_USE int runner_discard_quarantine(const struct worktree *worktree, struct error *err);
