/*
 * Stage 3, manifest: turn the rights into a list of what the command may touch, and make on the
 * host all that the list names.
 */
#pragma once

#include "executor/run/admit.h"
#include "executor/run/prepared.h"

/* `spawn` starts the supervisors of the runs that the command asks for. */
MUST_USE int run_manifest(const struct order *order, struct caller *caller,
                          const struct verified *verified, const struct admitted *admitted,
                          supervisor_spawner *spawn, struct prepared *out, struct error *err);

/* Its first half, which is enough for a preview: opens the worktree, and plans with git's mounts.
 */
MUST_USE int run_plan(const struct order *order, struct caller *caller,
                      const struct verified *verified, const struct admitted *admitted,
                      struct prepared *out, struct error *err);

/* What a session's command does of it: opens the worktree, and plans each time that it enters. */
MUST_USE int run_open_worktree(const struct order *order, struct caller *caller,
                               const struct verified *verified, struct lease *lease,
                               struct prepared *out, struct error *err);
MUST_USE int run_plan_command(struct caller *caller, const struct verified *verified,
                              struct lease *lease, struct prepared *out, struct error *err);
