/*
 * Copies of the real refs in the private directory. Only what changed on the host since it was
 * last shown is applied, so the worker's own branches stay. Git is not needed for this.
 */
#pragma once

#include "git/private/state.h"
#include "git/repo/refs.h"

/* In the state directory: the real refs as last shown, in the format of packed-refs. */
#define MIRROR_SHOWN "shown-refs"

/* Has a real ref moved, by the worktree's cache? Needs no lock. */
bool mirror_is_stale(const struct worktree *worktree);

/* Shows the real refs, apart from the worktree's branch and the one that the worker is on. */
MUST_USE int mirror_update(struct worktree *worktree, struct error *err);

/*
 * Gives private refs the values in `wanted`, where "" deletes. A branch whose value is not the one
 * in `expected` holds the worker's commits, and is kept first. The branch `own`, which every run
 * reads, gets a file to itself. ERR_CONFLICT if git holds the lock.
 */
MUST_USE int mirror_set(const struct worktree *worktree, const struct refs *wanted,
                        const struct refs *expected, const char *own, struct error *err);

/* For a real ref that took its value from the private one, and so is no change of the host's. */
MUST_USE int mirror_note_shown(const struct worktree *worktree, const char *name, const char *value,
                               struct error *err);

/* Saves a private commit under refs/writ/kept/ and tells the user. `place` is where it was. */
MUST_USE int mirror_keep(const struct worktree *worktree, const char *place, const char *commit,
                         struct error *err);

/* Writes one private ref as a file of its own, or HEAD. */
MUST_USE int mirror_write(const struct worktree *worktree, const char *name, const char *value,
                          struct error *err);
