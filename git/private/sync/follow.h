/* Bringing the private HEAD, branch and index into line with what the host did between runs. */
#pragma once

#include "git/private/state.h"

/*
 * Seeds a new private directory, mends a damaged one, follows a branch that the host has moved or
 * switched, and shows what the host has staged. Unpublished commits that are in the way are kept.
 * Waits while the worker is in a rebase or a merge. Needs the lock, and that no other run is live.
 */
MUST_USE int follow_host(struct worktree *worktree, struct error *err);
