/* What a token says, and its JSON form. */
#pragma once

#include "policy/mint/limits.h"
#include "policy/mint/rights.h"

#define CLAIMS_AUDIENCE "writ"
#define CLAIMS_UNLIMITED (-1)

/* Owns everything in it. Zero is a real budget: set CLAIMS_UNLIMITED where there is none. */
struct claims {
    char *issuer;
    char *actor;
    char *id;
    int64_t issued_s;
    int64_t expires_s;
    struct strings ancestors; /* ids, from the root down to the parent */
    char *repo;               /* absolute and normal, or NULL */
    char *home;               /* the same */
    char *key_id;             /* the thumbprint of the key that it is bound to, or NULL */
    struct rights rights;     /* with the `unlisted` and `delegate_only` claims */
    struct strings own;
    int64_t max_runs;
    int64_t max_children;
    int64_t max_requests;
    struct limits limits;
};

MUST_USE json_t *claims_to_json(const struct claims *claims);

/* Refuses unknown claims. *out must be zero and is written only on success. ERR_MALFORMED. */
MUST_USE int claims_from_json(const json_t *value, struct claims *out, struct error *err);

void claims_done(struct claims *claims);
