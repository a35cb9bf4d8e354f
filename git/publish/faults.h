/* The changes for which a move of a branch is refused, and how to tell the worker of them. */
#pragma once

#include "git/publish/publish.h"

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
