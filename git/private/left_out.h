/*
 * How git inside is made to pass over what a run cannot read or change, and what exists only for
 * runs: ignore rules for untracked files, and a sparse checkout for tracked ones.
 */
#pragma once

#include "git/private/state.h"

#define LEFT_OUT_RULES "info/exclude"
#define LEFT_OUT_PATTERNS "info/sparse-checkout"
#define LEFT_OUT_CONFIG "info/sparse-config" /* for the config to include */

/* Whether git inside is told of a sparse checkout that is not the user's. */
bool left_out_is_sparse(const struct worktree *worktree);

/* Writes the three files. Unless `alone`, the rules that live runs have added stay. */
MUST_USE int left_out_write(const struct worktree *worktree, bool alone, struct error *err);

/*
 * Adds or drops the ignore rule for a path, until no run is live. For a `.git` the rule is for the
 * whole repository, unless the real index has files there. Neither needs the worktree's lock.
 */
void left_out_add(const struct worktree *worktree, const char *relative);
void left_out_drop(const struct worktree *worktree, const char *relative);
