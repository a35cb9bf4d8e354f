#include "server/identity.h"

#include <string.h>

#include "base/alloc.h"
#include "base/base64url.h"

#define SETTING_ISSUER "issuer"
#define SETTING_SIGNING_SEED "signing_seed"
#define SETTING_LEASE_KEY "lease_key"
#define KEY_BYTES 32

_Static_assert(KEY_SEED_BYTES == KEY_BYTES && sizeof(struct hash_key) == KEY_BYTES, "one size");

static int create_key(struct store *store, const char *name, struct error *err)
{
    uint8_t bytes[KEY_BYTES];
    CLEANUP(buf_wipe) struct buf text = {0};
    secret_random(bytes, sizeof(bytes));
    base64url_encode(&text, bytes, sizeof(bytes));
    explicit_bzero(bytes, sizeof(bytes));
    return store_put_setting(store, name, buf_text(&text), err);
}

static int load_key(struct store *store, const char *name, struct buf *out, struct error *err)
{
    CLEANUP(secret_free) char *text = NULL;
    if (store_get_setting(store, name, &text, err) < 0 || !base64url_decode(out, span_of(text)) ||
        out->len != KEY_BYTES)
        return error_set(err, ERR_SYSTEM, "the database is damaged: cannot read its %s", name);
    return 0;
}

int identity_create(struct store *store, struct error *err)
{
    CLEANUP(string_free) char *id = secret_random_hex(SECRET_ID_BYTES);
    CLEANUP(string_free) char *issuer = xasprintf("urn:writ:%s", id);
    if (create_key(store, SETTING_SIGNING_SEED, err) < 0 ||
        create_key(store, SETTING_LEASE_KEY, err) < 0)
        return -1;
    return store_put_setting(store, SETTING_ISSUER, issuer, err);
}

int identity_load(struct store *store, struct identity *out, struct error *err)
{
    CLEANUP(string_free) char *issuer = NULL;
    CLEANUP(buf_wipe) struct buf seed = {0};
    CLEANUP(buf_wipe) struct buf lease_key = {0};
    if (store_get_setting(store, SETTING_ISSUER, &issuer, err) < 0 ||
        load_key(store, SETTING_SIGNING_SEED, &seed, err) < 0 ||
        load_key(store, SETTING_LEASE_KEY, &lease_key, err) < 0)
        return -1;
    signing_key_from_seed(&out->key, (const uint8_t *)seed.data);
    memcpy(out->lease_key.bytes, lease_key.data, KEY_BYTES);
    out->keyring = keyring_new(issuer);
    keyring_add(out->keyring, &out->key.public);
    return 0;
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
    keyring_free(&identity->keyring);
    signing_key_wipe(&identity->key);
    explicit_bzero(&identity->lease_key, sizeof(identity->lease_key));
}
