/* Whether a run may go on, and waiting for runs to end. */
#pragma once

#include "server/api/call.h"

enum lease_status {
    STANDING_DENIED,
    STANDING_REVOKED,
    STANDING_EXPIRED,
    STANDING_KILLED,
    STANDING_LIVE
};

const char *lease_status_name(enum lease_status standing);

/* Whether the run may go on. If so *entry is its open token, and if not `why` says why. */
enum lease_status lease_status_of(const struct call *call, struct run *run,
                                  struct token_entry **entry, struct error *why);

/* run_to_json, with its "state". */
MUST_USE json_t *runs_to_json(const struct call *call, struct run *run);

/* Holds the reply until these runs have ended or fallen silent, and adds which did what. */
void runs_await(struct call *call, const struct strings *ids);
