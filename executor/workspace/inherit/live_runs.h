/*
 * The live runs of a worktree, as locks on one file. They end with their process, however it ends,
 * and also when that closes any descriptor of the file.
 */
#pragma once

#include "base/error.h"

MUST_USE int live_runs_open(const char *directory, int *live_runs, struct error *err);

/* Counts this process as a live run. */
MUST_USE int live_runs_enlist(int live_runs, struct error *err);

/* Whether another process is one. */
bool live_runs_has_company(int live_runs);

/* Lets other runs open what our descriptor `shared` leads to. */
MUST_USE int live_runs_share(int live_runs, int shared, struct error *err);

/* Opens what another run shares. *out stays -1 if none does. */
MUST_USE int live_runs_borrow(int live_runs, int *out, struct error *err);
