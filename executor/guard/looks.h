/* The guard's word on a read or a launch, in the runs in which those are trapped. */
#pragma once

#include "executor/guard/guard.h"

/* `error` is what the look-up of `spot` gave. Gives a handler's result. */
MUST_USE int looks_judge(struct guard *guard, const struct call *call,
                         const struct operation *operation, const struct spot *spot, int error);
