/* Trying the program and the token that an installed hook has. */
#pragma once

#include "agents/agent.h"

/* `entry` is from entries_find. Fails unless the hook's token is good for work in `directory`. */
MUST_USE int trial_run(const struct agent *agent, const json_t *entry, const char *directory,
                       struct error *err);
