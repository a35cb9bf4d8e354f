/* Waiting for the answer to an ask, and acting on it. */
#pragma once

#include "server/api/runs/asker.h"
#include "server/approval/authority.h"

/* The `read` and the `write` of a call whose body names an "approval". */
MUST_USE int approvals_await_answer(struct call *call, const struct asker *asker,
                                    struct error *err);
MUST_USE int approvals_follow_up(struct call *call, const struct asker *asker, struct error *err);

/* For call_wait. It also shows that the asker still waits, so call it at least once in a lease. */
bool approvals_is_unanswered(struct call *call, const char *id);

/*
 * In a transaction: what has become of it. If it was approved once it is used up, and *authority is
 * who approved it. Else that is zero.
 */
MUST_USE int approvals_settle(struct call *call, const char *id, bool gives_up,
                              struct decision *out, struct authority *authority, struct error *err);
