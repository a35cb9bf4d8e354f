/* Ed25519 keys, and the set of them that an installation publishes. */
#pragma once

#include <stdint.h>

#include "base/json.h"

#define KEY_SEED_BYTES 32
#define KEY_PUBLIC_BYTES 32
#define KEY_SIGNATURE_BYTES 64
#define KEY_ID_BYTES 43
#define KEYRING_MAX_KEYS 256

struct public_key {
    uint8_t bytes[KEY_PUBLIC_BYTES];
    char id[KEY_ID_BYTES + 1]; /* the RFC 7638 thumbprint */
};

struct signing_key {
    struct public_key public;
    uint8_t secret[64];
};

/* Store the seed, which comes from secret_random, and derive the key from it. */
void signing_key_from_seed(struct signing_key *out, const uint8_t seed[KEY_SEED_BYTES]);
void signing_key_wipe(struct signing_key *key);

void key_sign(const struct signing_key *key, struct span message,
              uint8_t signature[KEY_SIGNATURE_BYTES]);
MUST_USE bool key_verify(const struct public_key *key, struct span message,
                         const uint8_t signature[KEY_SIGNATURE_BYTES]);

/* A new {"kty","crv","x"}. */
MUST_USE json_t *key_to_jwk(const struct public_key *key);

/* ERR_USAGE unless it is an Ed25519 key. */
MUST_USE int key_from_jwk(const json_t *jwk, struct public_key *out, struct error *err);

/* ERR_USAGE unless `id` has the form of a thumbprint. */
MUST_USE int key_check_id(const char *id, struct error *err);

/* Threads may share one that nobody adds to. */
struct keyring {
    char *issuer;
    struct public_key *keys;
    size_t count;
};

MUST_USE struct keyring *keyring_new(const char *issuer);
void keyring_add(struct keyring *keyring, const struct public_key *key);

/* NULL if no key has this id. */
const struct public_key *keyring_find(const struct keyring *keyring, const char *id);

/* A new {"keys":[...],"issuer"}. */
MUST_USE json_t *keyring_to_jwks(const struct keyring *keyring);

/* Skips keys of other types. Fails with ERR_USAGE, as when a `kid` is not the key's thumbprint. */
MUST_USE int keyring_from_jwks(const json_t *jwks, struct keyring **out, struct error *err);

void keyring_free(struct keyring **keyring);
