/* One worker of a swarm: a token, and then a child `writ run` that writes a log and a report. */
#pragma once

#include <sys/types.h>

#include "cli/session.h"
#include "cli/swarm/plan.h"

/* A queued worker's token lives this long, and is renewed well before then. */
#define WORKER_HOLD_S 300

enum worker_state { WORKER_QUEUED, WORKER_RUNNING, WORKER_ENDED };

struct worker {
    const struct task *task;
    enum worker_state state;
    json_t *token; /* the token object, for as long as it has not been revoked */
    char *log;
    char *report_path;
    pid_t pid;
    int64_t started_ms;
    int64_t ended_ms;
    json_t *report; /* once ended: the run's, or as much of one as is known */
};

/* Mints the token, and appends to `problems` whatever would keep the worker from running. */
void worker_prepare(struct worker *worker, struct session *session, json_t *problems);

/* Keeps a queued worker's token alive. A failure shows when the worker is started. */
bool worker_hold(struct worker *worker, struct session *session);

/* Gives the token its full lifetime and starts the run. If that fails, the worker has ended. */
void worker_start(struct worker *worker, struct session *session, const char *log_directory);

/* Ends a running worker if its process has exited, and then gives true. */
bool worker_reap(struct worker *worker);

/* Ends a queued worker. */
void worker_cancel(struct worker *worker);

/* Revokes the token if there is one, which stops the run. False if that failed. */
bool worker_revoke(struct worker *worker, struct session *session, const char *reason);

bool worker_succeeded(const struct worker *worker);

void worker_done(struct worker *worker);
