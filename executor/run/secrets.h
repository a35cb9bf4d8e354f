/*
 * A run's way to the server's credential broker: a door on the sandbox's loopback, and variables
 * that make an SDK use it, with the run's own token as the API key.
 */
#pragma once

#include "executor/run/run_state.h"

/* After egress_open. Does nothing for a token with no `secret` right. */
MUST_USE int secrets_open(struct run *run, struct manifest *manifest, struct error *err);

/* Once the private home is there and seeded: sets up Claude Code and Codex, if their secret is
 * named. */
MUST_USE int secrets_furnish(const struct run *run, struct manifest *manifest, struct error *err);
