/*
 * A refusal costs its caller nothing, so refusals get a share of the audit log for each hour, and
 * those past it are only counted. For the writer's thread.
 */
#pragma once

#include "base/map.h"
#include "server/audit/audit.h"

/* It starts as zero. */
struct flood {
    int64_t window_ends_ms;
    size_t bytes;
    struct map bytes_of_tree; /* by the id of a root token */
    json_t *dropped;          /* counts by actor, or NULL */
};

/* Whether a refusal may be recorded. If not, it is counted for `actor`. */
bool flood_admit(struct flood *flood, const char *root, const char *actor, json_t *detail);

/* Records the counts, if there are any. */
MUST_USE int flood_report(struct flood *flood, struct store *store, struct error *err);

void flood_done(struct flood *flood);
