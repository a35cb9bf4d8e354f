/* What a token says, and its JSON form. */
#pragma once

#include "policy/mint/limits.h"
#include "policy/rules/rights.h"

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

enum claims_form {
    CLAIMS_WHOLE,
    CLAIMS_STORED, /* with packed rights, and without "aud", "sub", "jti" and "ancestors" */
};

/* Adds their object as base/json_write.h does, and leaves the closing brace to the caller. */
void claims_begin(struct buf *out, const char *key, const struct claims *claims,
                  enum claims_form form);

/* The rules that every token keeps, apart from those that its rights and limits were parsed by. */
MUST_USE int claims_check(const struct claims *claims, struct error *err);

/* Refuses unknown claims. *out must be zero and is written only on success. ERR_MALFORMED. */
MUST_USE int claims_from_json(const json_t *value, struct claims *out, struct error *err);

void claims_done(struct claims *claims);
