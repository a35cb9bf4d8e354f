/* The "network" and "filesystem" of sandbox-runtime, which Claude Code's settings may hold too. */
#pragma once

#include "policy/import/draft.h"

/* Adds the hosts and the denied paths, and reports every other setting. */
MUST_USE int sandbox_add_limits(struct draft *draft, const json_t *settings, struct error *err);
