/*
 * Asking Codex which hooks it would run. That depends on what the user has trusted, by a hash of
 * Codex's own making, and on each layer of its configuration.
 */
#pragma once

#include "agents/agent.h"

/* Fails unless the agent in PATH says that it runs each of Writ's hooks in `directory`. */
MUST_USE int listing_require_active(const struct agent *agent, const char *directory,
                                    struct error *err);
