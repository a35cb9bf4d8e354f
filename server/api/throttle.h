/*
 * Which calls count against which rate limit.
 *
 * A call that stops something is never limited, and nor is one with a run's lease. Nobody can use
 * up another's allowance: a good token works from an address that is past its limit, and a token's
 * failures are counted apart from its good calls. Addresses count by IPv4 address or IPv6 /64. A
 * live token can still slow the writer with revocations, or fill the memory of DPoP proofs.
 */
#pragma once

#include "server/api/call.h"

/* For a caller that was let in. Fails with ERR_RATE_LIMITED if its token has called too often. */
MUST_USE int throttle_caller(struct call *call, struct error *err);

/* For one that was turned away with *err, which becomes ERR_RATE_LIMITED if that is a habit. */
void throttle_failure(struct call *call, struct error *err);
