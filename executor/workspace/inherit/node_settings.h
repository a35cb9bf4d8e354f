/* What a Node project needs to be as quick and as quiet in a run as outside. */
#pragma once

#include "executor/manifest/manifest.h"
#include "executor/workspace/inherit/inheritor.h"

/* Does nothing unless the worktree has a package.json. */
MUST_USE int node_settings_add(const struct inheritor *inheritor, struct manifest *manifest,
                               struct error *err);
