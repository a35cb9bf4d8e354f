/* The guard's word on a read or a launch, in the runs in which those are trapped. */
#pragma once

#include "executor/guard/guard.h"

/* `error` is what the look-up of `location` gave. Gives a handler's result. */
MUST_USE int read_checks_judge(struct guard *guard, const struct system_call *call,
                               const struct operation *operation, const struct location *location,
                               int error);
