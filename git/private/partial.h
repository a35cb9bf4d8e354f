/*
 * Fetching what a partial clone lacks. Git does it on the host, in the real repository, with the
 * user's settings and from the promisor remotes alone. In any other repository these do nothing.
 * Each needs the lock.
 *
 * A publish checks that new objects are well formed and complete. It does not check that an
 * existing object has the type that a new tree claims.
 */
#pragma once

#include "git/private/state.h"
#include "git/repo/git.h"

bool partial_is_clone(const struct worktree *worktree);

/* Lets a git of runner_host fetch what it finds missing. */
void partial_allow_fetch(const struct worktree *worktree, struct git *host);

/* Gets what it takes to compare, merge or rebase two real commits. */
MUST_USE int partial_fetch_between(const struct worktree *worktree, const char *base,
                                   const char *tip, struct error *err);

/* Does that for the branch and its base, once for each commit of the base. Failing is a notice. */
void partial_follow_base(struct worktree *worktree);

/* Gets what it takes to pack and check private commits. `range` is input for `rev-list --stdin`. */
MUST_USE int partial_fetch_range(const struct worktree *worktree, struct span range,
                                 struct error *err);
