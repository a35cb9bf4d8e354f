/* Taking out of a backup whatever has been ended since, or may have been. */
#pragma once

#include "server/state/state.h"

/* For keys of which nothing since the backup is known. */
enum key_choice { KEYS_UNDECIDED, KEYS_KEEP, KEYS_REVOKE };

/* A store with its contents in memory. */
struct installation {
    struct store *store;
    struct identity identity;
    struct state state;
};

/* Fails unless the SQLite store at `path` is whole and holds an installation. */
MUST_USE int installation_open(const char *path, struct installation **out, struct error *err);
void installation_free(struct installation **installation);

/* What is known of the same installation since the backup. Each is borrowed, and may be NULL. */
struct hindsight {
    const struct installation *old;
    json_t *revocations;
};

/*
 * Changes the backup's store, inside the caller's transaction, and sets "tokens_kept",
 * "tokens_revoked", "keys_revoked" and "actors_blocked" in `outcome`.
 */
MUST_USE int reconcile(const struct installation *backup, struct hindsight hindsight,
                       enum key_choice choice, json_t *outcome, struct error *err);
