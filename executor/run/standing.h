/* For --standing: what is uncommitted or unpublished in the worktree once the command is over. */
#pragma once

#include "executor/protocol/leftover_work.h"
#include "executor/run/manifest.h"

/* A failure becomes the result's `problem`. */
MUST_USE struct leftover_work run_standing(const struct prepared *prepared);
