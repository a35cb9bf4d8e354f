/* The stage of a run in which the command is live. */
#pragma once

#include "executor/run/run_state.h"

/*
 * Returns with the tree dead and the outcome in the report. True if its commits may be published.
 */
MUST_USE bool run_watch(struct run *run);
