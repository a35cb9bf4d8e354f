/* For a handler that holds its own call until an ask is answered. The bearer is the asker. */
#pragma once

#include "server/api/call.h"
#include "server/approval/ruling.h"

/* In a transaction: queues what `ruling` asks about. The caller owns *id. */
MUST_USE int approvals_queue(struct call *call, const struct question *question,
                             const struct ruling *ruling, char **id, struct error *err);

/* For call_wait. It also shows that the asker still waits, so call it at least once in a lease. */
bool approvals_is_unanswered(struct call *call, const char *id);

/*
 * In a transaction: what has become of it. If it was approved once it is used up, and the caller
 * owns *answer, which is as in struct approval. Else that is NULL.
 */
MUST_USE int approvals_settle(struct call *call, const char *id, bool gives_up,
                              struct decision *out, json_t **answer, struct error *err);
