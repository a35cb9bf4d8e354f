/*
 * Changing a file's size, mode, owner, times or extended attributes for the command. Landlock does
 * not see these, so the guard makes every one, wherever it is.
 */
#pragma once

#include "executor/guard/calls/call_context.h"

/* For the kinds from OPERATION_TRUNCATE on. Gives a handler's result. */
int attributes_handle(struct call_context *call_context, const struct system_call *call,
                      const struct operation *operation);
