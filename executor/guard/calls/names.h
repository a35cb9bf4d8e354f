/* Making, removing and renaming names for the command. */
#pragma once

#include "executor/guard/calls/call_context.h"

/* For the kinds from OPERATION_MKDIR to OPERATION_LINK. Gives a handler's result. */
int names_handle(struct call_context *call_context, const struct system_call *call,
                 const struct operation *operation);
