/* One run: verify, admit, manifest, launch, supervise, publish, report. */
#pragma once

#include <stdint.h>

#include "base/json.h"

enum run_status {
    RUN_COMMITS_REFUSED = 123,
    RUN_STOPPED = 124,
    RUN_NOT_STARTED = 125,
    RUN_REFUSED = 126,
    RUN_NOT_FOUND = 127,
};

/* The credential of the person at the terminal. The front calls these, and never the supervisor. */
struct approver {
    bool (*may_approve)(const char *id);
    int (*answer)(const char *id, const char *verb, const char *scope, struct error *err);
};

/* Everything is borrowed. Only `token`, and `command` or `shell`, must be set. */
struct run_options {
    const char *token;
    struct strings command;
    const char *shell; /* a line for sh -c */
    const char *worktree;
    const char *backend;
    const char *team;
    const char *join; /* the run whose loopback to share */
    struct strings home_seeds;
    int64_t timeout_ms;
    bool detach; /* return once the command has started; its output goes to a log */

    bool force;
    bool no_ask;
    int64_t ask_timeout_ms;          /* 0 is the server's default */
    const struct approver *approver; /* without one, an ask waits in the queue */
};

/*
 * Runs the command on this process's standard streams and terminal, passing signals on. Failures
 * are printed. Gives the status for `writ run` to exit with, and always a report, which the caller
 * owns. A detached run's report has the outcome "detached", with "run" and "log".
 */
MUST_USE int run_execute(const struct run_options *options, json_t **report);

/* The same ending for a run that failed before run_execute could be called. */
MUST_USE int run_abandon(const struct error *cause, json_t **report);
