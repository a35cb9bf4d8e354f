/* The work in a worktree's submodules that could be lost. Every call needs the top's lock. */
#pragma once

#include "git/manage/status.h"
#include "git/private/submodules/submodules.h"

/*
 * The status of one submodule. Its unpublished commits include those made in it on the host that
 * neither a remote nor `source` has; the first `own_count` are the private ones. `source` may be
 * NULL.
 */
MUST_USE int submodule_status(struct worktree *submodule, const struct module *source,
                              struct worktree_status *out, struct error *err);

/* Adds the work of all to the top's status: files by their paths, and commits as "PATH:REF". */
MUST_USE int submodules_add_work(const struct worktree *top, struct worktree_status *out,
                                 struct error *err);

/* The heads and all the work of a worktree, with that of its submodules. */
MUST_USE int status_with_submodules(struct worktree *top, struct worktree_status *out,
                                    struct error *err);

/* Copies their unpublished commits to the main checkout's submodules, and appends to `kept`. */
MUST_USE int submodules_keep_work(const struct worktree *top, struct refs *kept, struct error *err);

/* Appends what is staged in them on the host, from the top's root. */
MUST_USE int submodules_list_staged(const struct worktree *top, struct strings *out,
                                    struct error *err);
