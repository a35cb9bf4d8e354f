/* The first two stages of a run: verify the token here, and have the server admit the command. */
#pragma once

#include "executor/run/run_state.h"

/* The part before the server: the token, and the backend, repository and worktree for it. */
MUST_USE int run_resolve(struct run *run, struct error *err);

MUST_USE int run_admit(struct run *run, struct error *err);
