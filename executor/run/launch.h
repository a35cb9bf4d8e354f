/* The middle stages of a run: make the manifest, and start the command. */
#pragma once

#include "executor/run/run_state.h"

/* Opens the worktree, and plans the manifest with git's mounts. */
MUST_USE int run_plan(struct run *run, struct plan *plan, struct error *err);

/* False if the command did not start; the report then says why. */
MUST_USE bool run_launch(struct run *run);
