/* For a handler that holds its own call for an approval. The bearer is the asker. */
#pragma once

#include "server/api/call.h"
#include "server/approval/final_decision.h"

/* In a transaction: queues what `final` asks about. The caller owns *id. */
MUST_USE int approvals_queue(struct call *call, const struct question *question,
                             const struct final_decision *final, char **id, struct error *err);
