/* What the `worktree` verbs share: the repository and the server. */
#pragma once

#include "cli/kit/session.h"
#include "git/manage/manage.h"

extern const struct flag repo_flags[];

struct repo_context {
    struct session session;
    char *path;
    char *writ_home;
    const struct backend *backend;
};

/* Any live token may look. Changing takes admin:tokens. */
enum repo_access { REPO_CHANGE, REPO_READ };

/* Fails inside a sandbox. *out needs repo_context_done even after a failure. */
MUST_USE int repo_context_open(const struct arguments *arguments, enum repo_access access,
                               struct repo_context *out, struct error *err);

/* The same with REPO_CHANGE, for one that has its session already. `repo` is a real path. */
MUST_USE int repo_context_switch(struct repo_context *repository, const char *repo,
                                 struct error *err);

/* Borrows from it. Notices go to standard error. */
struct worktree_options repo_worktree_options(const struct repo_context *repository,
                                              const char *name);

/* worktree_open_existing, with those options. */
MUST_USE int repo_open_worktree(const struct repo_context *repository, const char *name,
                                struct worktree **out, struct error *err);

/*
 * Appends the worktrees that a run has worked in, and any that cannot be opened. The user's own
 * are changed only when they are named.
 */
MUST_USE int repo_list_workers(const struct repo_context *repository, struct strings *out,
                               struct error *err);

/* Is this token or run of the repository? */
bool repo_owns(const struct repo_context *repository, const json_t *object);

/* A new list of those of `runs` that are live in the worktree. */
MUST_USE json_t *repo_runs_in(const struct repo_context *repository, const json_t *runs,
                              const char *name);

/*
 * Refuses if the server knows of a live run there, or with `end_them` kills it. A run that has no
 * private git directory is known to the server alone.
 */
MUST_USE int repo_require_idle(struct repo_context *repository, const char *name, bool end_them,
                               struct error *err);

void repo_context_done(struct repo_context *repository);
