/*
 * The live runs of a worktree, as locks on one file. They end with their process, however it ends,
 * and also when that closes any descriptor of the file.
 */
#pragma once

#include "base/error.h"

MUST_USE int roll_open(const char *directory, int *roll, struct error *err);

/* Counts this process as a live run. */
MUST_USE int roll_enlist(int roll, struct error *err);

/* Whether another process is one. */
bool roll_has_company(int roll);

/* Lets other runs open what our descriptor `shared` leads to. */
MUST_USE int roll_share(int roll, int shared, struct error *err);

/* Opens what another run shares. *out stays -1 if none does. */
MUST_USE int roll_borrow(int roll, int *out, struct error *err);
