/* The report of a run, as docs/cli.md describes it, and the exit status that goes with it. */
#pragma once

#include "executor/backends/sandbox.h"

enum outcome {
    OUTCOME_NOT_STARTED,
    OUTCOME_REFUSED,
    OUTCOME_NOT_FOUND,
    OUTCOME_EXITED,
    OUTCOME_SIGNALED,
    OUTCOME_REVOKED,
    OUTCOME_EXPIRED,
    OUTCOME_TIMED_OUT,
    OUTCOME_KILLED,
    OUTCOME_POLICY_CHANGED,
    OUTCOME_ABANDONED,
    OUTCOME_DETACHED,
};

/* Every field is there from the start, null or empty until it is known. */
MUST_USE json_t *report_new(void);

/* Sets the outcome and its exit status. `message` is for the user, or NULL. */
void report_conclude(json_t *report, enum outcome outcome, const char *message);

/* report_conclude for a command that never started. */
void report_failure(json_t *report, const struct error *cause);

/* Sets the command's status and what it used. */
void report_command(json_t *report, const struct sandbox_end *end, int64_t wall_ms);

MUST_USE json_t *report_denial_new(const char *action, const char *resource, const char *reason);
void report_denial(json_t *report, const char *action, const char *resource, const char *reason);

int report_exit(const json_t *report);
