/* The merge queue: lands worktrees in turn, each only if it passes on the base as that then is. */
#pragma once

#include "cli/worktree/repo_context.h"

/* Borrowed. */
struct queue_terms {
    const char *check;    /* NULL for that of writ.json */
    bool no_check;        /* run neither a check nor hooks */
    int64_t timeout_ms;   /* of each such run; 0 for an hour */
    const json_t *fields; /* more mint fields for those runs, or NULL */
    bool squash;
    bool published_only;
    bool removes;    /* each worktree that has landed */
    bool needs_idle; /* refuse a worktree with a live run, as `removes` does */
    bool quiet;      /* print no outcome */
};

/* Fails as queue_merge would before its first merge: if writ.json's check is wanted and untrusted.
 */
MUST_USE int queue_find_check(const struct repo_context *repository,
                              const struct queue_terms *terms, char **out, struct error *err);

/*
 * Appends to `outcomes` an object for each name (docs/guide/merging.md), and gives the worst
 * exit status. One that fails does not stop the others. -1 means that none was tried.
 */
MUST_USE int queue_merge(struct repo_context *repository, const struct strings *names,
                         const struct queue_terms *terms, json_t *outcomes, struct error *err);

/* A table of those outcomes, and how many have landed. */
void queue_print_summary(const json_t *outcomes);
