/* One run: verify, admit, manifest, launch, supervise, publish, report. */
#pragma once

#include "executor/frontend/approval_front.h"
#include "executor/protocol/order.h"
#include "executor/protocol/report.h"
#include "executor/protocol/run_log.h"

/*
 * Runs the command on this process's standard streams and terminal, passing signals on. Failures
 * are printed, and there is always a report. A detached run's has "run" and "log". Without an
 * `approver`, an ask waits in the queue.
 */
MUST_USE struct run_result run_execute(const struct run_options *options,
                                       const struct approver *approver);

/* run_log_open for the user or, inside a sandbox, for its token. *out needs run_log_done. */
MUST_USE int run_reach_log(const char *id, struct run_log *out, struct error *err);

/* The same ending for a run that failed before run_execute could be called. */
MUST_USE struct run_result run_abandon(const struct error *cause);

/* The same, where the cause is that the program is missing. */
MUST_USE struct run_result run_abandon_not_found(const struct error *cause);
