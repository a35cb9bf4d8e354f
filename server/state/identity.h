/*
 * The installation's name and keys. Signing keys are items, so they follow the feed like the rest
 * of the state: any thread but the writer's uses them under READING.
 */
#pragma once

#include "server/store/store.h"
#include "tokens/key.h"
#include "tokens/secret.h"

/* By key id: {"number","created_at"}, with "seed", or else with "revoked_at" and "reason". */
#define ITEM_KEY "key"

struct identity {
    struct signing_key key;  /* the newest, which signs all that is new */
    int64_t key_number;      /* its place in order of making, from 1 */
    struct keyring *keyring; /* every key that is not revoked, and the issuer, which is constant */
    struct signing_key *held[KEYRING_MAX_KEYS + 1]; /* the same keys; a revocation adds first */
    struct hash_key lease_key;
};

/* Makes a new installation's identity, inside the caller's transaction. */
MUST_USE int identity_create(struct store *store, struct error *err);

/* All but the signing keys. ERR_NOT_FOUND before the first start. */
MUST_USE int identity_load(struct store *store, struct identity *out, struct error *err);

/* Stores a new signing key. The caller owns *id. */
MUST_USE int identity_add_key(struct store *store, int64_t number, char **id, struct error *err);

/* Stores a key's item as revoked, without its seed. `reason` may be NULL. */
MUST_USE int identity_revoke_key(struct store *store, const char *id, const json_t *item,
                                 const char *reason, struct error *err);
bool identity_is_revoked(const json_t *item);

/* Takes up or drops the key of an item. Needs the identity to itself. */
MUST_USE int identity_follow(struct identity *identity, const char *id, const json_t *item,
                             struct error *err);

/* NULL if it is unknown or revoked. */
const struct signing_key *identity_find_key(const struct identity *identity, const char *id);

/* The secret that lets its holder speak for a run. The caller owns it. */
MUST_USE char *identity_lease(const struct identity *identity, const char *run_id);

/* In constant time. */
bool identity_lease_matches(const struct identity *identity, const char *run_id, struct span text);

void identity_done(struct identity *identity);
