/* The guard's loop: it hears of the command's calls, one at a time, and answers each. */
#pragma once

#include "executor/guard/calls/call_context.h"

/* Carries a call out and answers it. A change judge hands in again one that it has held. */
void listener_handle(struct call_context *call_context, const struct system_call *call);

/* Returns when the change judge says so or its channel closes, or when the child `init`, unless
 * that is 0, has ended. */
void listener_serve(struct call_context *call_context, int trap, pid_t init);
