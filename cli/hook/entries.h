/* What Writ's hook looks like in each agent's settings. */
#pragma once

#include "agents/agent.h"
#include "cli/hook/jsonc.h"

#define ENTRIES_AMP_SCRIPT "writ-hook"

/*
 * Makes Writ's entries start `command` (for Amp, a program), or with NULL removes them and the
 * containers that this leaves empty. An entry that is right already is not touched.
 */
MUST_USE int entries_set(struct jsonc *settings, const struct agent *agent, const char *command,
                         struct error *err);
