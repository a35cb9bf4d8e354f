/* A worktree's private $HOME, from outside. Its contents are the command's, and so untrusted. */
#pragma once

#include "executor/manifest/plan.h"

/*
 * Mounts in the home need mount points there, which would outlast them and hide real paths from
 * later runs. This notes the manifest's, and removes those of earlier runs if none is live.
 * *lock must stay open for the run.
 */
MUST_USE int private_home_enter(const struct plan_setting *setting, const char *state,
                                const struct manifest *manifest, int *lock, struct error *err);

/* Points $HOME to the private home by a path at which no right shows the user's own folders. */
void private_home_move(const struct plan_setting *setting, struct manifest *manifest);
