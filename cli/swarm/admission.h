/* Finding, before anything starts, whatever would keep a worker from running. */
#pragma once

#include "cli/swarm/swarm.h"

/* Gives each agent's task its key, which may mean asking the user. So call it before swarm_open. */
void admission_sign_in(const struct arguments *arguments, struct session *session,
                       struct swarm_plan *plan, json_t *problems);

/*
 * Mints each queued worker's token and checks it. What is wrong is appended to `problems`.
 * One that inherits paths is left without a token, since it can have them only in its turn.
 */
void admission_check(struct swarm *swarm, json_t *problems);
