/* Giving the command's Unix socket a name among the files. */
#pragma once

#include "executor/guard/calls/call_context.h"

/* Binds it at `location`. Gives 0, or -1 and errno. */
MUST_USE int bind_for(const struct call_context *call_context, const struct system_call *call,
                      const struct operation *operation, const struct location *location);
