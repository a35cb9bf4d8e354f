/* The branch that a worktree was made from. Its commits are trusted, and the worker's are not. */
#pragma once

#include "git/private/state.h"
#include "git/repo/refs.h"

/* Notes `chosen`, or for NULL the main checkout's branch, as the base of a linked worktree that has
 * none. */
MUST_USE int base_branch_record(const struct checkouts *all, const char *admin, const char *chosen,
                                struct error *err);

/*
 * The recorded base, else main, else master: the first that exists and is not the record's branch.
 * *out stays empty if there is none.
 */
MUST_USE int base_branch_find(const struct worktree *worktree, struct head *out, struct error *err);
