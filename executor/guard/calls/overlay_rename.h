/*
 * A rename that the kernel refuses because of an overlay: into one, out of one, or of a directory
 * of its snapshot. It is carried out as `mv` would, and each step is judged.
 */
#pragma once

#include "executor/guard/calls/call_context.h"

/* renameat2(), and the steps if it is refused for that reason. Gives a handler's result. */
MUST_USE int overlay_rename(struct call_context *call_context, const struct system_call *call,
                            struct location *from, struct location *to, unsigned flags);
