/* What a run would get, without starting one. A missing worktree is created. */
#pragma once

#include "base/json.h"
#include "executor/protocol/order.h"

/*
 * Gives {"backend", "worktree", "directory", "mounts": [{"kind", "path", "source"}], "variables",
 * "explanation"}. Of `options` it reads the token, worktree, backend and team.
 */
MUST_USE int run_preview(const struct run_options *options, json_t **out, struct error *err);
