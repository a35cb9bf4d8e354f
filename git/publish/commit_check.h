/* The commit: check: which of the paths that a move changes are the worker's doing, and allowed. */
#pragma once

#include "git/publish/publish.h"
#include "git/publish/quarantine.h"

struct fault {
    char *commit; /* NULL if no single commit makes the change, as when one was dropped */
    char *path;
    char *reason;
};

struct faults {
    struct fault *items;
    size_t count;
    char *anchor; /* a commit on which the work can be redone without them; NULL if unborn */
};

/* ERR_DENIED, with the reason, if a change of the worker's own to this path is a fault. */
MUST_USE int commit_check_path(const struct worktree *worktree,
                               const struct publish_authority *authority, const char *path,
                               struct error *err);

/* No faults means that the move may be published. */
MUST_USE int commit_check(const struct worktree *worktree, const struct quarantine *quarantine,
                          const struct proposal *proposal,
                          const struct publish_authority *authority, struct faults *out,
                          struct error *err);

/*
 * Fills in a refusal's commits and paths, and appends the list of faults and the way to mend them.
 */
void faults_explain(const struct faults *faults, const char *tip, struct publish_result *result,
                    struct buf *message);

/* Appends the same for a `tip` that git has yet to commit. */
void faults_explain_unmade(const struct faults *faults, const char *tip, bool is_merge,
                           struct buf *message);

/* A NULL `commit` stands for the move as a whole. */
void faults_add(struct faults *faults, const char *commit, const char *path, const char *reason);

void faults_done(struct faults *faults);
