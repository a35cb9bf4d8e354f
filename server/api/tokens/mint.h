/* Minting, for the routes that offer it. For the writer's thread. */
#pragma once

#include "server/api/call.h"
#include "server/state/changes.h"

struct minted {
    struct token_record record;
    int64_t expires_s; /* the earliest in its chain */
    struct issued_token issued;
    struct strings warnings;
    bool replaces;
    struct strings replaced; /* ids */
};

/* Mints as the call's body and Idempotency-Key say. *out must be zero, and is the caller's. */
MUST_USE int mint_token(struct call *call, struct minted *out, struct error *err);

void minted_done(struct minted *minted);
