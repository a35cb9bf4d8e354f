/* Mounts in a sandbox whose command is running. A child makes them, with the power to do so. */
#pragma once

#include "executor/guard/calls/call_context.h"

/* For the kinds that bind or hide. Each lands on a file that exists. One that is not moved shows
 * again what the sandbox had there before. -1 sets errno. */
MUST_USE int late_mounts_add(const struct call_context *call_context, const struct manifest *added);
