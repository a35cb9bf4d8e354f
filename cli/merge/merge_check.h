/* Runs the hooks and the check on what a base would become, each in a new sandboxed worktree. */
#pragma once

#include "cli/worktree/repo_context.h"

struct merge_check {
    /* Borrowed. */
    struct repo_context *repository;
    const char *name;     /* of the worktree that is merged */
    const char *check;    /* a shell line, or NULL */
    const json_t *fields; /* more of the mint's, or NULL */
    int64_t timeout_ms;

    char *log;       /* of the last run, if there was one */
    bool has_failed; /* that run */
};

/* The caller holds the lock of WORKTREE_OF_MERGE. A run that the user stops is ERR_REVOKED. */
struct examiner merge_check_examiner(struct merge_check *merge_check);

void merge_check_done(struct merge_check *merge_check);
