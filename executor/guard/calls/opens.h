/* Opening files for the command. */
#pragma once

#include "executor/guard/calls/call_context.h"

/* For OPERATION_OPEN and OPERATION_LOOK. Gives a handler's result. */
int opens_handle(struct call_context *call_context, const struct system_call *call,
                 const struct operation *operation);

/* Opens the file at the O_PATH descriptor `file` as the call asks, and answers it. */
int opens_reopen(const struct system_call *call, const struct operation *operation, int file);
