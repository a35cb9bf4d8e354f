/* What `system` does to the audit log unasked: checkpoints, counts of floods, and retention. */
#pragma once

#include "server/audit/flood.h"

struct server;

struct retention {
    int64_t max_records;
    int64_t max_age_ms; /* 0 is for ever */
};

/* For the writer's thread. It starts as zero. */
struct audit_maintenance {
    struct flood flood;
    int64_t next_look_ms;
    int64_t next_seal_ms;

    /* Tokens have no record of their end, so each pruning pays for a look at some of them. */
    int64_t pruned_at_s; /* the time of the newest record that was pruned */
    int64_t tokens_due;
    int64_t token_cursor;
};

/* On the writer's thread, outside a transaction. It does nothing until something is due. */
MUST_USE int audit_maintenance_run(struct server *server, struct error *err);

/* In a transaction: signs all that the log holds, and records that. The caller owns *checkpoint. */
MUST_USE int audit_maintenance_seal(struct server *server, const struct author *author,
                                    struct ledger_mark *mark, char **checkpoint, struct error *err);
