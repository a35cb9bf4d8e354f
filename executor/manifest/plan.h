/* From a grant and a worktree to a manifest. Reads the host's files and changes nothing. */
#pragma once

#include "executor/manifest/caches.h"
#include "executor/manifest/manifest.h"
#include "executor/manifest/outline.h"
#include "policy/decide/path_judge.h"

/* In the state directory: an empty file, which plan_make_blank makes if a mount names it. */
#define PLAN_BLANK "blank"

/* Borrowed. Paths are absolute and real. */
struct plan_setting {
    const struct path_bounds *bounds;
    const char *private_home;
    const char *state;                 /* the worktree's state directory */
    const char *directory;             /* the caller's, or NULL */
    const struct strings *environment; /* the caller's */
    const char *team;                  /* or NULL */
    const struct strings *aliases;     /* paths that are to lead to the worktree; or NULL */
    const struct outline *outline;     /* of the worktree as it is now; or NULL */
    bool isolated;                     /* false: the command will see the host as it is */
    bool guarded;                      /* the file guard will judge each change */
};

/* The zero value is safe to pass to plan_done. */
struct plan {
    struct manifest manifest; /* all but git's mounts */
    size_t ready_mounts;      /* so many of the first need nothing to be made on the host */
    struct path_judge *judge; /* borrows the grant and the bounds */

    struct cache_rights caches; /* no mount shows these */

    struct strings denied;  /* without the file guard: each such path in the worktree; sorted */
    struct strings covered; /* the same, with those that cannot be read outside it */

    /* In the worktree, and relative to its root. */
    struct strings hidden; /* what cannot be read */
    struct strings frozen; /* what a rule denies writing */

    struct strings team_directories; /* on the host; the caller creates them */
    char *missing_siblings;          /* REPO.worktrees, if the caller must create it to be hidden */
    bool shows_git; /* something in the worktree is readable, and .git is not denied */
};

MUST_USE int plan_make(const struct grant *grant, const struct plan_setting *setting,
                       struct plan *out, struct error *err);

/*
 * Fails with ERR_DENIED, naming it, if `after` lacks a path or variable that `before` has. Neither
 * may have been made for the file guard.
 */
MUST_USE int plan_keeps(const struct plan *before, const struct plan *after, struct error *err);

/* A path that the mounts of `after` give more access to, borrowed from either; or NULL. */
const char *plan_find_gain(const struct plan *before, const struct plan *after);

/* Where a command starts whose caller is in `directory`, which may be NULL. Borrowed. */
const char *plan_start(const struct plan *plan, const struct plan_setting *setting,
                       const char *directory);

MUST_USE int plan_make_blank(const char *path, struct error *err);

void plan_done(struct plan *plan);
