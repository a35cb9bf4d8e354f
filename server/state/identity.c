#include "server/state/identity.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "server/state/changes.h"
#include "tokens/base64.h"

#define SETTING_ISSUER "issuer"
#define SETTING_LEASE_KEY "lease_key"
#define KEY_BYTES 32

_Static_assert(KEY_SEED_BYTES == KEY_BYTES && sizeof(struct hash_key) == KEY_BYTES, "one size");

static char *random_secret(void)
{
    uint8_t bytes[KEY_BYTES];
    struct buf text = {0};
    secret_random(bytes, sizeof(bytes));
    base64url_encode(&text, bytes, sizeof(bytes));
    explicit_bzero(bytes, sizeof(bytes));
    return buf_take(&text);
}

static bool decode_secret(const char *text, struct buf *out)
{
    return base64url_decode(out, span_of(text)) && out->len == KEY_BYTES;
}

static bool derive_key(const char *seed_text, struct signing_key *out)
{
    CLEANUP(buf_wipe) struct buf seed = {0};
    if (!decode_secret(seed_text, &seed))
        return false;
    signing_key_from_seed(out, (const uint8_t *)seed.data);
    return true;
}

int identity_add_key(struct store *store, int64_t number, char **id, struct error *err)
{
    CLEANUP(secret_free) char *seed = NULL;
    CLEANUP(signing_key_wipe) struct signing_key key = {0};
    do {
        secret_free(&seed);
        seed = random_secret();
    } while (!derive_key(seed, &key) || key.public.id[0] == '-'); /* it would read as a flag */

    CLEANUP(json_free) json_t *item = json_object();
    json_put(item, "number", json_integer(number));
    json_put(item, "created_at", json_integer(clock_now_s()));
    json_put(item, "seed", json_bytes(seed));
    if (change_item(store, ITEM_KEY, key.public.id, item, err) < 0)
        return -1;
    *id = xstrdup(key.public.id);
    return 0;
}

int identity_revoke_key(struct store *store, const char *id, const json_t *item, const char *reason,
                        struct error *err)
{
    CLEANUP(json_free) json_t *revoked = json_deep_copy(item);
    json_object_del(revoked, "seed");
    json_put(revoked, "revoked_at", json_integer(clock_now_s()));
    json_put(revoked, "reason", json_bytes(reason));
    return change_item(store, ITEM_KEY, id, revoked, err);
}

bool identity_is_revoked(const json_t *item)
{
    return json_object_get(item, "revoked_at") != NULL;
}

int identity_create(struct store *store, struct error *err)
{
    CLEANUP(string_free) char *name = secret_random_hex(SECRET_ID_BYTES);
    CLEANUP(string_free) char *issuer = xasprintf("urn:writ:%s", name);
    CLEANUP(secret_free) char *lease_key = random_secret();
    CLEANUP(string_free) char *id = NULL;
    if (identity_add_key(store, 1, &id, err) < 0 ||
        store_put_setting(store, SETTING_LEASE_KEY, lease_key, err) < 0)
        return -1;
    return store_put_setting(store, SETTING_ISSUER, issuer, err);
}

int identity_load(struct store *store, struct identity *out, struct error *err)
{
    CLEANUP(string_free) char *issuer = NULL;
    CLEANUP(secret_free) char *text = NULL;
    CLEANUP(buf_wipe) struct buf lease_key = {0};
    if (store_get_setting(store, SETTING_ISSUER, &issuer, err) < 0)
        return -1;
    if (store_get_setting(store, SETTING_LEASE_KEY, &text, err) < 0 ||
        !decode_secret(text, &lease_key))
        return error_set(err, ERR_SYSTEM, "the database is damaged: cannot read its lease key");
    memcpy(out->lease_key.bytes, lease_key.data, KEY_BYTES);
    out->keyring = keyring_new(issuer);
    return 0;
}

static void held_key_free(struct signing_key **key)
{
    if (*key)
        signing_key_wipe(*key);
    free(TAKE(*key));
}

static void drop_key(struct identity *identity, const char *id)
{
    struct keyring *keyring = identity->keyring;
    const struct public_key *found = keyring_find(keyring, id);
    if (!found)
        return;
    size_t at = (size_t)(found - keyring->keys);
    held_key_free(&identity->held[at]);
    for (keyring->count--; at < keyring->count; at++) {
        keyring->keys[at] = keyring->keys[at + 1];
        identity->held[at] = TAKE(identity->held[at + 1]);
    }
}

int identity_follow(struct identity *identity, const char *id, const json_t *item,
                    struct error *err)
{
    drop_key(identity, id);
    if (!item || identity_is_revoked(item))
        return 0;
    CLEANUP(held_key_free) struct signing_key *key = xcalloc(1, sizeof(*key));
    int64_t number = json_integer_value(json_object_get(item, "number"));
    if (!derive_key(json_peek_text(item, "seed"), key) || strcmp(key->public.id, id) != 0 ||
        number < 1 || identity->keyring->count == COUNT(identity->held))
        return error_set(err, ERR_SYSTEM, "the database is damaged: cannot read its key %s", id);
    if (number > identity->key_number) {
        identity->key = *key;
        identity->key_number = number;
    }
    keyring_add(identity->keyring, &key->public);
    identity->held[identity->keyring->count - 1] = TAKE(key);
    return 0;
}

const struct signing_key *identity_find_key(const struct identity *identity, const char *id)
{
    const struct public_key *found = keyring_find(identity->keyring, id);
    return found ? identity->held[found - identity->keyring->keys] : NULL;
}

char *identity_lease(const struct identity *identity, const char *run_id)
{
    struct digest digest = secret_hash(&identity->lease_key, span_of(run_id));
    return digest_to_hex(&digest);
}

bool identity_lease_matches(const struct identity *identity, const char *run_id, struct span text)
{
    CLEANUP(secret_free) char *lease = identity_lease(identity, run_id);
    struct digest expected = secret_hash(NULL, span_of(lease));
    struct digest given = secret_hash(NULL, text);
    return digest_equals(&expected, &given);
}

void identity_done(struct identity *identity)
{
    for (size_t i = 0; i < COUNT(identity->held); i++)
        held_key_free(&identity->held[i]);
    keyring_free(&identity->keyring);
    signing_key_wipe(&identity->key);
    explicit_bzero(&identity->lease_key, sizeof(identity->lease_key));
}
