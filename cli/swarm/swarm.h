/* Running a plan's workers, from minting their tokens to revoking them. */
#pragma once

#include "cli/swarm/progress.h"

struct swarm {
    struct session *session;
    struct worker *workers;
    size_t count;
    size_t jobs;
    struct progress progress;
    int interruption; /* the signal that stopped it, or 0 */
};

/*
 * Borrows its arguments, and shows progress on `stream`. From here on the signals that ask a
 * process to end are blocked, so that no token is left behind.
 */
struct swarm swarm_open(struct session *session, const struct swarm_plan *plan, FILE *stream);

/* Mints every token and checks every worker. What is wrong is appended to `problems`. */
void swarm_prepare(struct swarm *swarm, json_t *problems);

/* Returns when every worker has ended. */
void swarm_run(struct swarm *swarm, const char *log_directory);

/* Revokes the tokens that are left. */
void swarm_done(struct swarm *swarm);
