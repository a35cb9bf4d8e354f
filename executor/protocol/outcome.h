/* How a run can end, and the exit status of `writ run` for each way. */
#pragma once

#include "base/error.h"

enum run_status {
    RUN_COMMITS_REFUSED = 123,
    RUN_STOPPED = 124,
    RUN_NOT_STARTED = 125,
    RUN_REFUSED = 126,
    RUN_NOT_FOUND = 127,
};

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
    OUTCOME_CLOSED, /* a session that was idle, or made way for a new one */
    OUTCOME_DETACHED,
};

struct ending {
    enum outcome outcome;
    char *message; /* for the user, or NULL */
};

const char *outcome_name(enum outcome outcome);

/* `command_status` counts only if the command ended by itself. */
int outcome_status(enum outcome outcome, int command_status);

/* Copies `message`, which may be NULL. */
MUST_USE struct ending ending_new(enum outcome outcome, const char *message);

/* For a command that never started. */
MUST_USE struct ending ending_of_failure(const struct error *cause);

/* For a run that Writ stopped. Its message begins so. */
#define ENDING_STOPPED "stopped: "
MUST_USE struct ending ending_of_stop(enum outcome outcome, const char *reason);

void ending_done(struct ending *ending);
