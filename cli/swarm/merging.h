/* A plan's "merge": handing the workers that have succeeded to the merge queue. */
#pragma once

#include "cli/swarm/swarm.h"

/* Fails if the queue would refuse to try the worker's branch. */
MUST_USE int merging_check(struct swarm *swarm, const struct worker *worker, struct error *err);

/* For when every worker has ended. Each is merged after those that it needs, and gets `merge`. */
void merging_run(struct swarm *swarm, bool quiet);
