/*
 * A run's way to the server's credential broker: a door on the sandbox's loopback, and variables
 * that make an SDK use it, with the run's own token as the API key.
 */
#pragma once

#include "executor/egress/egress.h"

/* Below 1024, where the command can serve nothing of its own. */
#define SECRETS_PORT 470
#define SECRETS_BROKER_URL "http://127.0.0.1:470/v1/broker"

/* `egress` is NULL if the run has none. Does nothing for a token with no `secret` right. */
MUST_USE int secrets_open(const struct lease *lease, const struct backend *backend,
                          struct egress *egress, struct manifest *manifest, struct error *err);

/* Once the private home is there and seeded: sets up the agents whose secret is named. */
MUST_USE int secrets_furnish(const struct lease *lease, const char *private_home,
                             struct manifest *manifest, struct error *err);
