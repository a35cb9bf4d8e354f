/* Randomness and keyed hashes, so that only tokens/ calls libsodium. Safe in any thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buf.h"

#define SECRET_ID_BYTES 12 /* 24 hex digits: for tokens, runs and the issuer */

void secret_random(void *out, size_t len);

/* `bytes` random bytes in lower-case hex. The caller owns the text. */
MUST_USE char *secret_random_hex(size_t bytes);

/* Fill it with secret_random. */
struct hash_key {
    uint8_t bytes[32];
};

struct digest {
    uint8_t bytes[32];
};

/* Keyed BLAKE2b. With a NULL key it is the plain hash, the same in every process. */
struct digest secret_hash(const struct hash_key *key, struct span data);

/* The plain hash in hex, which the caller owns. */
MUST_USE char *secret_hash_hex(struct span data);

/* Fill it with secret_random. */
struct quick_key {
    uint8_t bytes[16];
};

/* SipHash: for a table whose keys an adversary chooses. */
uint64_t secret_quick_hash(const struct quick_key *key, struct span data);

/* Where a standard names it. */
struct digest secret_sha256(struct span data);

/* In constant time, but for the lengths. */
bool secret_equals(struct span left, struct span right);
bool digest_equals(const struct digest *left, const struct digest *right);

/* The caller owns the text. */
MUST_USE char *digest_to_hex(const struct digest *digest);
