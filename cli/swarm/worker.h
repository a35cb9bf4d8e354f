/* One worker of a swarm: a token, and child processes that write a log and a report each. */
#pragma once

#include <sys/types.h>

#include "cli/kit/session.h"
#include "cli/swarm/command.h"
#include "cli/swarm/verdict.h"

/* A queued worker's token lives this long, and is renewed well before then. */
#define WORKER_HOLD_S 300

enum worker_state { WORKER_QUEUED, WORKER_RUNNING, WORKER_ENDED };

struct worker {
    const struct task *task;
    enum worker_state state;
    enum worker_stage stage; /* the one that runs, or is next */
    json_t *token;           /* the token object, for as long as it has not been revoked */
    char *repo;              /* a real path, once a token has named it */

    char *log;             /* of its latest try, check included */
    char *report_paths[2]; /* by stage, in the swarm's saved state */
    char *shown_report;    /* a copy beside the log, or NULL */
    bool has_log;          /* this swarm, or the one that it resumes, has written it */

    pid_t pid;
    int64_t tries;
    size_t commits; /* that its runs have published */
    int64_t started_ms;
    int64_t ended_ms;

    json_t *reports[2]; /* by stage; the work's is there once it has ended, if only in part */
    enum worker_verdict verdict;
    char *why;             /* of a failure, or NULL */
    struct strings litter; /* see verdict.h */
    json_t *branches; /* other than its own, that it has published: each name with its commit */
    json_t *merge;    /* the merge queue's outcome, or NULL */
};

/* Names its files. */
void worker_place(struct worker *worker, const char *state_directory, const char *log_directory);

/* Takes up an earlier swarm's reports that stand. It then has succeeded, or waits for a stage. */
void worker_recall(struct worker *worker, bool work_stands, bool check_stands);

/* Removes its reports from `stage` on, so that no swarm recalls them. */
void worker_forget(struct worker *worker, enum worker_stage stage);

/* Mints a token that lasts while the worker is queued. It takes over `request`. */
MUST_USE int worker_mint(struct worker *worker, struct session *session, json_t *request,
                         struct error *err);

/* Keeps a queued worker's token alive. A failure shows when the worker is started. */
bool worker_hold(struct worker *worker, struct session *session);

/* Gives the token its full lifetime and starts its stage. If that fails, the worker has ended. */
void worker_start(struct worker *worker, struct session *session);

/*
 * Gives true if the process of a running worker has exited. The worker has then ended, or is queued
 * for its check or another try.
 */
bool worker_reap(struct worker *worker);

/* Ends a queued worker. `why` may be NULL. */
void worker_cancel(struct worker *worker, enum worker_verdict verdict, const char *why);

/* Revokes the token if there is one, which stops the run. False if that failed. */
bool worker_revoke(struct worker *worker, struct session *session, const char *reason);

bool worker_succeeded(const struct worker *worker);

/* The published commit that it ended on, which the caller owns; NULL without git. */
MUST_USE char *worker_commit(const struct worker *worker);

void worker_done(struct worker *worker);
