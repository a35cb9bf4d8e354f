/* Authenticated encryption of short texts, with XChaCha20-Poly1305. Safe in any thread. */
#pragma once

#include <stdint.h>

#include "base/buf.h"

/* Fill it with secret_random. */
struct cipher_key {
    uint8_t bytes[32];
};

/* In base64url, which the caller owns. It opens only with the same key and `context`. */
MUST_USE char *cipher_seal(const struct cipher_key *key, struct span context, struct span plain);

/* NULL if anything differs. The caller passes the text to secret_free. */
MUST_USE char *cipher_open(const struct cipher_key *key, struct span context, struct span sealed);
