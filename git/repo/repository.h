/* Finding repositories and their worktrees. Another user's are refused (ownership.h). */
#pragma once

#include "git/repo/checkout.h"

/* The checkout that the shared git directory `common` lies in, else that bare clone, else NULL. */
MUST_USE char *repository_of_common(const char *common);

/* The real path of the main checkout or bare clone whose worktree holds `directory`, else of
 * `directory`. */
MUST_USE int repository_find(const char *directory, char **repo, struct error *err);

/* The name of the worktree of `repo` that holds `directory`: "." for the main checkout or a plain
 * directory. ERR_NOT_FOUND if none does, and ERR_DENIED if that one holds the user's home. */
MUST_USE int repository_worktree_at(const char *repo, const char *directory, char **name,
                                    struct error *err);

/* The same, of checkouts that have been read. *out points into them. */
MUST_USE int repository_checkout_at(const struct checkouts *all, const char *directory,
                                    const struct checkout **out, struct error *err);

/* The branch that an existing linked worktree is on, or NULL. The caller owns it. */
MUST_USE char *repository_worktree_branch(const char *repo, const char *name);
