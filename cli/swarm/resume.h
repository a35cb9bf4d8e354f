/* Between a swarm and its saved state: what is noted, and what --resume makes of it. */
#pragma once

#include "cli/swarm/swarm.h"

/* Ends the runs that an earlier swarm left, and takes up what its workers have achieved. */
void resume_recall(struct swarm *swarm);

/* Forgets the reports that no longer count, and then notes each worker's task and token. */
MUST_USE int resume_begin(struct swarm *swarm, struct error *err);

/* Notes the tokens, the litter and the other branches as they are now. */
MUST_USE int resume_note(struct swarm *swarm, struct error *err);
