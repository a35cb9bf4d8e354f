/* The host's devices in a sandbox. */
#pragma once

#include "executor/manifest/manifest.h"
#include "policy/decide/path_judge.h"

/* Adds a mount for each device that is there now, and that the judge lets the command write. */
void devices_add(struct path_judge *judge, struct manifest *manifest);
