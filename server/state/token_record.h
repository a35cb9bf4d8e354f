/* All that the server knows of a token apart from its counts. It outranks any signed copy. */
#pragma once

#include "server/store/store.h"
#include "tokens/claims.h"
#include "tokens/key.h"

struct token_record {
    struct claims claims;
    bool single_run;
    bool console;        /* a session of the console */
    bool admin;          /* it is, or once was, admin.token */
    struct strings keys; /* the id of each key that has signed a copy, oldest first */
};

/* A record with a new id, no rights and no budget. */
struct token_record token_record_new(const char *issuer, const char *actor, int64_t now_s);

/* *out must be zero. */
MUST_USE int token_record_parse(const struct token_row *row, const struct strings *ancestors,
                                struct token_record *out, struct error *err);

/* Signs the token, and makes the row that stores it. The caller owns *token and *row. */
MUST_USE int token_record_seal(const struct token_record *record, const struct signing_key *key,
                               char **token, struct token_row *row, struct error *err);

/* The id of the key that signed the newest copy. */
const char *token_record_newest_key(const struct token_record *record);

/* Whether the key has signed a copy. It reads the stored text, at far less cost than parsing. */
bool token_record_signed_by(const char *text, const char *key_id);

/* The name by which a signed copy is known without verifying it again. The caller owns it. */
MUST_USE char *token_record_digest(struct span token);

void token_record_done(struct token_record *record);
