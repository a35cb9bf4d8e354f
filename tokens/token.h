/*
 * Signing and verifying tokens. No I/O, no clock, no global state. Each `struct claims *out` must
 * be zero, is written only on success, and is then the caller's to pass to claims_done.
 */
#pragma once

#include "tokens/claims.h"
#include "tokens/key.h"

#define TOKEN_MAX_BYTES 8192
#define TOKEN_CLOCK_SKEW_S 60 /* how far ahead `iat` may be; `exp` gets no grace */

/* Signs only what would verify: ERR_USAGE or ERR_TOO_LARGE otherwise. The caller owns *out. */
MUST_USE int token_sign(const struct signing_key *key, const struct claims *claims, char **out,
                        struct error *err);

/*
 * Verifies untrusted `text` against `keys` and their issuer at `now_s`. Revocation is the caller's
 * job. Fails with ERR_MALFORMED, ERR_BAD_SIGNATURE, ERR_UNKNOWN_KEY or ERR_EXPIRED.
 */
MUST_USE int token_verify(const struct keyring *keys, struct span text, int64_t now_s,
                          struct claims *out, struct error *err);

/* All of that but the lifetime, for a caller that knows whether the id has been renewed. */
MUST_USE int token_verify_signature(const struct keyring *keys, struct span text,
                                    struct claims *out, struct error *err);

/* The claims with no check of signature or lifetime: for display, never for a decision. */
MUST_USE int token_peek(struct span text, struct claims *out, struct error *err);
