/* Finding an agent's program, wherever it was installed. */
#pragma once

#include "agents/agent.h"

/*
 * Appends the words that start it. One that is not in PATH has its directory added to this
 * process's PATH, which is how a run comes to see its installation.
 */
MUST_USE int program_find(const struct agent *agent, struct strings *out, struct error *err);
