/* The middle stages of a run: make the manifest, and start the command. */
#pragma once

#include "executor/run_state.h"

/* False if the command did not start; the report then says why. */
MUST_USE bool run_launch(struct run *run);
