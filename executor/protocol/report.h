/* The report of a run, as docs/reference/cli.md describes it, and what the front gets of it. */
#pragma once

#include "executor/backends/sandbox.h"
#include "executor/protocol/denials.h"
#include "executor/protocol/leftover_work.h"
#include "executor/protocol/outcome.h"
#include "executor/protocol/publication.h"
#include "executor/protocol/traffic.h"

enum limiter { LIMITER_NONE, LIMITER_CGROUP, LIMITER_RLIMIT, LIMITER_BOTH, LIMITER_BACKEND };

/* It owns `denials` and borrows the rest. A pointer is NULL for what the run did not come to. */
struct report {
    struct ending ending;
    const struct sandbox_end *command;
    int64_t wall_ms;

    const char *run;
    const char *token;
    const char *worktree;
    const char *backend;
    const char *backend_reason;
    const char *log;
    const char *session;
    const char *session_run;
    const char *directory; /* where a line with --keep-cd ended */
    enum limiter limiter;
    struct limits limits;

    struct denials denials;
    const char *file_guard; /* "live" or "mounts" */
    struct strings lost;    /* uncommitted work that it removed or reverted */
    const struct leftover_work *leftover_work;
    struct traffic traffic;
    struct publication publication;
    bool commits_refused; /* its own commits were not published */
    bool commit_stopped;  /* it failed, since Writ stopped its last commit */
};

/* The status that `writ run` exits with. */
int report_exit(const struct report *report);

/* With at most `most` entries in each list of denials, hosts, commits and paths. */
MUST_USE json_t *report_to_json(const struct report *report, size_t most);

void report_done(struct report *report);

/* All that a front's caller acts on, beside the report to print. The zero value is safe to free. */
struct run_result {
    int status;
    struct ending ending;
    char *run;      /* NULL unless it was admitted */
    bool grantable; /* a denial advises `writ token grant` */
    bool goes_on;   /* its supervisor stays: it has detached, or left processes in its session */
    json_t *report;
    bool interrupted; /* the front was sent a signal that asks it to end */
};

MUST_USE struct run_result run_result_of(const struct report *report);

/* The body of the supervisor's last message, and the front's reading of it. */
MUST_USE json_t *run_result_to_json(const struct run_result *result);
MUST_USE int run_result_from_json(const json_t *body, struct run_result *out, struct error *err);

void run_result_done(struct run_result *result);
