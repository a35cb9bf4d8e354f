/* The guard's word on a change to the user's files: it is refused, held, kept first, or let pass.
 */
#pragma once

#include "executor/guard/guard.h"

/* Gives 0 to let the change be made, or else a handler's result. */
MUST_USE int changes_permit(struct guard *guard, struct file_change *change);
