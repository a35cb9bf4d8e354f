/* Which calls count against which rate limit. docs/guide/remote.md has the reasons. */
#pragma once

#include "server/api/call.h"

/* For a caller that was let in. Fails with ERR_RATE_LIMITED if its token has called too often. */
MUST_USE int throttle_caller(struct call *call, struct error *err);

/* For one that was turned away with *err, which becomes ERR_RATE_LIMITED if that is a habit. */
void throttle_failure(struct call *call, struct error *err);
