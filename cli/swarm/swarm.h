/* Running a plan's workers, each in its turn. */
#pragma once

#include "cli/swarm/progress.h"
#include "cli/swarm/saved_state.h"
#include "cli/worktree/repo_context.h"

struct swarm {
    struct repo_context *repository; /* only its session, until repo_context_switch */
    const struct swarm_plan *plan;
    struct saved_state *saved;
    struct worker *workers; /* as the plan lists them */
    size_t count;
    struct progress progress;
    int interruption; /* the signal that stopped it, or 0 */
};

/*
 * Borrows its arguments, and shows progress on `stream`. From here on the signals that ask a
 * process to end are blocked, so that no token is left behind.
 */
struct swarm swarm_open(struct repo_context *repository, const struct swarm_plan *plan,
                        struct saved_state *saved, FILE *stream);

/* Returns when every worker has ended and its token is revoked. */
void swarm_run(struct swarm *swarm);

/* After that: lets signals act as usual, and gives true, unless the swarm was interrupted. */
bool swarm_release_signals(struct swarm *swarm);

/* Revokes the tokens that are left. */
void swarm_done(struct swarm *swarm);
