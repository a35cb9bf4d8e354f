/* Ending tokens and runs in memory, when the store cannot take the change. For the writer's thread.
 */
#pragma once

#include "server/api/call.h"

/* Takes `ending`, which is for pending_revocations_hold should the call's write fail. */
void unsaved_end_prepare(struct call *call, json_t *ending);

/* Says that this is the whole change and the reply is ready, so the call may succeed even then. */
void unsaved_end_suffices(struct call *call);
