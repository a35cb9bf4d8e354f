/* Stage 7, report: gather the other stages' results, and tell the server and the caller. */
#pragma once

#include "executor/run/publish.h"

/* A stage that has not run has its empty value. */
struct stage_results {
    const struct order *order;
    const struct verified *verified;
    const struct admitted *admitted;
    const struct prepared *prepared;
    const struct launched *launched;
    const struct supervised *supervised;
    const struct published *published;
};

/* Borrows from the results. While the command is live, the outcome is "detached". */
MUST_USE struct report run_report(const struct stage_results *results);

/* Ends the run at the server, at most once. A server that misses this closes the run as lost. */
void report_to_server(const struct stage_results *results);

/* Only sends that. Borrows the connection, or gives -1 if this cannot be done. */
MUST_USE int report_post(const struct stage_results *results, const struct caller *caller);

/*
 * Once the server has read it, the front waits for the reply, so that the supervisor ends while the
 * server syncs. A front inside a sandbox must never get such a connection.
 */
void report_await_reply(const struct stage_results *results, const struct caller *caller,
                        int reply);

void report_to_caller(const struct stage_results *results, const struct caller *caller);
