/* What the handlers of runs share. */
#pragma once

#include "server/api/call.h"

enum standing {
    STANDING_DENIED,
    STANDING_REVOKED,
    STANDING_EXPIRED,
    STANDING_KILLED,
    STANDING_LIVE
};

const char *standing_name(enum standing standing);

/* Whether the run may go on. If so *entry is its open token, and if not `why` says why. */
enum standing runs_standing(const struct call *call, struct run *run, struct token_entry **entry,
                            struct error *why);

/* Holds the reply until these runs have ended or fallen silent, and adds which did what. */
void runs_await(struct call *call, const struct strings *ids);
