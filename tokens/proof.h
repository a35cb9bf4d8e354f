/* DPoP proofs (RFC 9449) with Ed25519. No I/O, no clock. Refusing a replay is the caller's job. */
#pragma once

#include "tokens/key.h"

#define PROOF_MAX_BYTES 8192
#define PROOF_SKEW_S 60 /* how far `iat` may lie from now, either way */

/* The request that a proof is for. Everything is borrowed. */
struct proof_target {
    const char *method;
    const char *url;   /* its query does not count */
    struct span token; /* from the Authorization header; empty if that has none */
};

/* What a valid proof says. The zero value is safe to pass to proof_done. */
struct proof {
    struct public_key key;
    char *id;
    char *nonce; /* or NULL */
    int64_t issued_s;
};

/* The caller owns the text. */
MUST_USE char *proof_sign(const struct signing_key *key, const struct proof_target *target,
                          const char *nonce, int64_t now_s);

/* Verifies untrusted `text`. *out needs proof_done even after a failure, which is ERR_BAD_PROOF. */
MUST_USE int proof_verify(struct span text, const struct proof_target *target, int64_t now_s,
                          struct proof *out, struct error *err);

void proof_done(struct proof *proof);
