/* What the `worktree` verbs share: the repository and the server. */
#pragma once

#include "cli/kit/session.h"
#include "git/manage/upkeep.h"

extern const struct flag desk_flags[];

struct desk {
    struct session session;
    char *repo;
    char *writ_home;
    const struct backend *backend;
};

/* Any live token may look. Changing takes admin:tokens. */
enum desk_access { DESK_CHANGE, DESK_LOOK };

/* Fails inside a sandbox. *out needs desk_done even after a failure. */
MUST_USE int desk_open(const struct arguments *arguments, enum desk_access access, struct desk *out,
                       struct error *err);

/* The same with DESK_CHANGE, for a desk that has its session already. `repo` is a real path. */
MUST_USE int desk_turn_to(struct desk *desk, const char *repo, struct error *err);

/* Borrows from the desk. Notices go to standard error. */
struct worktree_options desk_options(const struct desk *desk, const char *name);

/* hold_open, with the desk's options. */
MUST_USE int desk_hold(const struct desk *desk, const char *name, struct worktree **out,
                       struct error *err);

/*
 * Appends the worktrees that a run has worked in, and any that cannot be opened. The user's own
 * are changed only when they are named.
 */
MUST_USE int desk_list_workers(const struct desk *desk, struct strings *out, struct error *err);

/* Is this token or run of the desk's repository? */
bool desk_is_of_repo(const struct desk *desk, const json_t *object);

/* A new list of those of `runs` that are live in the worktree. */
MUST_USE json_t *desk_runs_in(const struct desk *desk, const json_t *runs, const char *name);

/*
 * Refuses if the server knows of a live run there, or with `end_them` kills it. A run that has no
 * private git directory is known to the server alone.
 */
MUST_USE int desk_require_idle(struct desk *desk, const char *name, bool end_them,
                               struct error *err);

/* Its short name, or a JSON null for NULL. */
MUST_USE json_t *desk_branch_json(const char *branch);

void desk_done(struct desk *desk);
