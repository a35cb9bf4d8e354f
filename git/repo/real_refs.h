/*
 * The refs of a real repository, in either of git's formats. Never for a private git directory.
 *
 * Git is asked about refs in the reftable format, and its answer is kept in the files format in the
 * git directory's `writ-refs`. No process starts while the tables stay the same.
 */
#pragma once

#include "git/repo/checkout.h"
#include "git/repo/refs.h"

/* In a git directory. It is replaced at each change to a ref. */
#define REFTABLE_LIST "reftable/tables.list"

bool real_refs_are_tables(const struct checkouts *all);

/*
 * Gives a directory that has the refs of `admin` as files, or -1. ORIG_HEAD is as old as the last
 * reset.
 */
MUST_USE int real_refs_open(const struct checkouts *all, const char *admin, struct error *err);

/* These are like their namesakes in refs.h, but `enter` is only a hint. */
MUST_USE int real_refs_read(const struct checkouts *all, bool (*enter)(const char *path),
                            struct refs *out, struct error *err);
MUST_USE int real_refs_resolve(const struct checkouts *all, const char *name, char **out,
                               struct error *err);
MUST_USE int real_refs_head(const struct checkouts *all, const char *admin, struct head *out,
                            struct error *err);

/* Puts the HEAD of a new linked worktree's git directory on `branch`. It needs its `commondir`. */
MUST_USE int real_refs_start(const struct checkouts *all, const char *admin, const char *branch,
                             struct error *err);
