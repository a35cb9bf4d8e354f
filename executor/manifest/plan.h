/* From a grant and a worktree to a manifest. Reads the host's files and changes nothing. */
#pragma once

#include "executor/manifest/manifest.h"
#include "policy/decide/path_rules.h"

/* Borrowed. Paths are absolute and real. */
struct plan_setting {
    const char *repo;
    const char *root;              /* of the worktree */
    const struct strings *foreign; /* real git directories and other worktrees */
    const struct strings *guarded; /* never writable */
    const char *home;
    const char *private_home;
    const char *state; /* the worktree's state directory */
    const char *writ_home;
    const char *directory;             /* the caller's, or NULL */
    const struct strings *environment; /* the caller's */
    const char *team;                  /* or NULL */
    bool isolated;                     /* false: the command will see the host as it is */
};

/* The zero value is safe to pass to plan_done. */
struct plan {
    struct manifest manifest; /* all but git's mounts */
    size_t ready_mounts;      /* so many of the first need nothing to be made on the host */
    struct path_rules rules;
    struct strings hidden;           /* what cannot be read in the worktree, relative to its root */
    struct strings writable;         /* the host's directories and files that are mounted so */
    struct strings denied;           /* what exists and is denied or closed, sorted */
    struct strings team_directories; /* on the host; the caller creates them */
    char *missing_siblings;          /* REPO.worktrees, if the caller must create it to be hidden */
    bool shows_git; /* something in the worktree is readable, and .git is not denied */
};

MUST_USE int plan_make(const struct grant *grant, const struct plan_setting *setting,
                       struct plan *out, struct error *err);

/* Fails with ERR_DENIED, naming it, if `after` lacks a path or variable that `before` has. */
MUST_USE int plan_keeps(const struct plan *before, const struct plan *after, struct error *err);

void plan_done(struct plan *plan);
