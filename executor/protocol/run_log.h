/*
 * What a detached run has in $WRIT_HOME/logs: its output, a record of whose it is and how it ended,
 * and while it is live a socket.
 *
 *   to the socket:   signal {number}, keys {bytes}, size {rows, columns}
 *   from the socket: report (report.h), at the run's end
 */
#pragma once

#include "executor/protocol/order.h"
#include "executor/protocol/report.h"

#define RUN_LOGS "logs"
#define RUN_LOG ".log"
#define RUN_LOG_SOCKET ".sock"
#define RUN_LOG_KEYS_BYTES 1024 /* in one message, which has them in hexadecimal */

MUST_USE char *run_log_path(const char *writ_home, const char *run, const char *ending);

/*
 * `facts` are "tokens", the run's and its ancestors, "repo", "home", "sandboxed" and "terminal".
 * `result` is NULL until it has ended.
 */
MUST_USE int run_log_record(const char *writ_home, const char *run, json_t *facts,
                            const struct run_result *result, struct error *err);

struct run_log {
    int file;
    int socket;     /* -1 once the run is over */
    json_t *record; /* "run", and but for a log from 0.1.0 the facts and at the end "result" */
};

#define RUN_LOG_INIT             \
    {                            \
        .file = -1, .socket = -1 \
    }

/* Takes the start of an id. With an `outer`, finds only runs that could be started in that one. */
MUST_USE int run_log_open(const char *id, const struct outer_run *outer, struct run_log *out,
                          struct error *err);

/* The same from inside a sandbox, through a new supervisor: what asks, and what answers. */
MUST_USE int run_log_fetch(int channel, const char *id, struct run_log *out, struct error *err);
void run_log_serve(int channel, const json_t *request, const struct outer_run *outer);

void run_log_done(struct run_log *log);
