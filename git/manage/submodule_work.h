/* The work in a worktree's submodules that could be lost. Every call needs the top's lock. */
#pragma once

#include "git/manage/standing.h"
#include "git/private/submodules/submodules.h"

/*
 * The standing of one submodule. Its unpublished commits include those made in it on the host that
 * neither a remote nor `source` has; the first `own_count` are the private ones. `source` may be
 * NULL.
 */
MUST_USE int submodule_survey(struct worktree *submodule, const struct module *source,
                              struct standing *out, struct error *err);

/* Adds the work of all to the top's standing: files by their paths, and commits as "PATH:REF". */
MUST_USE int submodules_add_work(const struct worktree *top, struct standing *out,
                                 struct error *err);

/* Copies their unpublished commits to the main checkout's submodules, and appends to `kept`. */
MUST_USE int submodules_keep_work(const struct worktree *top, struct refs *kept, struct error *err);

/* Appends what is staged in them on the host, from the top's root. */
MUST_USE int submodules_list_staged(const struct worktree *top, struct strings *out,
                                    struct error *err);
