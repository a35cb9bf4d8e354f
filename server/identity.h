/* The installation's name and keys. Immutable once loaded. */
#pragma once

#include "server/store/store.h"
#include "tokens/key.h"
#include "tokens/secret.h"

struct identity {
    struct signing_key key;
    struct keyring *keyring; /* with the issuer */
    struct hash_key lease_key;
};

/* Makes a new installation's identity, inside the caller's transaction. */
MUST_USE int identity_create(struct store *store, struct error *err);

/* ERR_NOT_FOUND before the first start. */
MUST_USE int identity_load(struct store *store, struct identity *out, struct error *err);

/* The secret that lets its holder speak for a run. The caller owns it. */
MUST_USE char *identity_lease(const struct identity *identity, const char *run_id);

/* In constant time. */
bool identity_lease_matches(const struct identity *identity, const char *run_id, struct span text);

void identity_done(struct identity *identity);
