/* The refs of Writ's that a repository no longer needs. */
#pragma once

#include "git/worktree.h"

/*
 * Appends the stale refs of `options->repo`, and unless `dry_run` deletes them. With an `id`, they
 * are that state's pins. Otherwise they are the refs below refs/writ/kept/ whose commits the main
 * checkout's branch has.
 */
MUST_USE int stale_refs_drop(const struct worktree_options *options, const char *id, bool dry_run,
                             struct strings *out, struct error *err);
