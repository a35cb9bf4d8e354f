/* For --standing: what is uncommitted or unpublished in the worktree once the command is over. */
#pragma once

#include "executor/protocol/remains.h"
#include "executor/run/manifest.h"

/* A failure becomes the result's `problem`. */
MUST_USE struct remains run_standing(const struct prepared *prepared);
