/* Starting a worker from the results of those that it needs. */
#pragma once

#include "cli/swarm/swarm.h"

/* Fails if there will be commits to bring in, and this swarm may not move a branch. */
MUST_USE int handover_check(struct swarm *swarm, const struct worker *worker, struct error *err);

/* Merges their commits into its worktree, which is made if it is missing: all of them or none. */
MUST_USE int handover_make(struct swarm *swarm, struct worker *worker, struct error *err);
