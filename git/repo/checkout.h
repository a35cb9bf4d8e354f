/* A repository's checkouts, as git records them on disk. */
#pragma once

#include <sys/stat.h>

#include "base/error.h"
#include "base/strings.h"

/* Writ makes the worktrees of REPO in the directory REPO.worktrees. */
#define CHECKOUT_SUFFIX ".worktrees"

/* The main checkout, a linked worktree or a plain directory. Paths are real if they exist. */
struct checkout {
    char *name;  /* ".", NAME for REPO.worktrees/NAME, else git's own name for the worktree */
    char *root;  /* a linked worktree's may have been deleted */
    char *admin; /* holds its HEAD and index; NULL for a plain directory */
};

/* The first is the main checkout, whose `admin` is the directory that all share. */
struct checkouts {
    struct checkout *items;
    size_t count;
    bool is_bare; /* the first has no files, and nothing runs there */

    const char *refs_copy; /* if not NULL, holds `writ-refs` (real_refs.h); borrowed */
};

/* Refuses another user's repository (ownership.h). */
MUST_USE int checkouts_read(const char *repo, struct checkouts *out, struct error *err);

/* NULL if there is none. A worktree in REPO.worktrees wins over another of the same name. */
const struct checkout *checkouts_find(const struct checkouts *all, const char *name);

/* The checkout whose HEAD names the full ref `branch`, or NULL. */
const struct checkout *checkouts_on_branch(const struct checkouts *all, const char *branch);

/*
 * Where dependency folders, ignore rules and writ.json come from: the main checkout. In a bare
 * clone it is the worktree that has the branch of the clone's HEAD, else the one that was last
 * seen with it, else NULL.
 */
const struct checkout *checkouts_main(const struct checkouts *all);

/* Does a linked worktree's `.git` lead back here? No run can make one, so a user has added it. */
bool checkouts_have_worktree(const struct checkouts *all);

/* Appends the root of each. */
void checkouts_roots(const struct checkouts *all, struct strings *out);

void checkouts_done(struct checkouts *all);

/* The git directory that `root`/.git is or names, else NULL. */
MUST_USE int checkout_admin(const char *root, char **out, struct error *err);

/* The same, or `root` if that is a bare clone. ERR_UNSUPPORTED for any other git directory. */
MUST_USE int checkout_common(const char *root, char **out, struct error *err);

/* What checkouts_read would say of it, without a look at its worktrees. */
bool checkout_is_bare_clone(const char *repo);

/* Refuses a linked worktree whose files git would take for its own. */
MUST_USE int checkout_require_apart(const struct checkouts *all, const struct checkout *checkout,
                                    struct error *err);

/* The full ref that HEAD names in a real git directory, or NULL. The caller owns it. */
MUST_USE char *checkout_branch(const struct checkouts *all, const char *admin);

/* The line in a small file of git's, without `prefix`; NULL if there is no such line. */
MUST_USE char *checkout_read_line(const char *directory, const char *name, const char *prefix);

/* `path` taken from `directory`, with links resolved if it exists. */
MUST_USE char *checkout_resolve(const char *directory, const char *path);

/* Is there anything, a dangling link included, by that name? */
bool checkout_has(const char *directory, const char *name);

/*
 * Of what stands on the host for a file of the private layer. Git passes over a socket, and would
 * stop at a closed file.
 */
#define CHECKOUT_MOUNT_POINT_MODE S_IFSOCK

static inline bool checkout_is_mount_point(const struct stat *status)
{
    return status->st_mode == CHECKOUT_MOUNT_POINT_MODE ||
           (status->st_mode == S_IFREG && status->st_size == 0);
}
