/* What a run needs: exec, worktree, sandbox and team, each allowed, forced or approved. */
#pragma once

#include "server/state/approval.h"
#include "server/state/run.h"

/*
 * In a transaction. Uses up those of the `offered` approvals that it needs, and notes in
 * the run each ask that was lifted. After a refusal *refused may be the request at fault. It
 * must be zero, and the caller always passes it to request_done.
 */
MUST_USE int admission_decide(const struct judge *judge, const struct author *author,
                              struct run *run, const struct strings *offered,
                              struct request *refused, struct error *err);

/* Whether an admitted run may go on. What was approved stays so while its approver could do it. */
MUST_USE int admission_review(const struct judge *judge, const struct run *run, struct error *err);
