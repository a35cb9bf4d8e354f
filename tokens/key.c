#include "tokens/key.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "tokens/base64.h"

_Static_assert(KEY_SEED_BYTES == crypto_sign_SEEDBYTES, "seed");
_Static_assert(KEY_PUBLIC_BYTES == crypto_sign_PUBLICKEYBYTES, "public key");
_Static_assert(KEY_SIGNATURE_BYTES == crypto_sign_BYTES, "signature");
_Static_assert(sizeof((struct signing_key){0}.secret) == crypto_sign_SECRETKEYBYTES, "secret key");

static void derive_id(struct public_key *key)
{
    /* RFC 7638: the required members in the order of their names, with no white space. */
    CLEANUP(buf_done) struct buf members = {0};
    buf_add_text(&members, "{\"crv\":\"Ed25519\",\"kty\":\"OKP\",\"x\":\"");
    base64url_encode(&members, key->bytes, sizeof(key->bytes));
    buf_add_text(&members, "\"}");

    uint8_t hash[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(hash, (const uint8_t *)members.data, members.len);
    CLEANUP(buf_done) struct buf id = {0};
    base64url_encode(&id, hash, sizeof(hash));
    memcpy(key->id, id.data, sizeof(key->id));
}

void signing_key_from_seed(struct signing_key *out, const uint8_t seed[KEY_SEED_BYTES])
{
    if (sodium_init() < 0 || crypto_sign_seed_keypair(out->public.bytes, out->secret, seed) < 0)
        abort();
    derive_id(&out->public);
}

void signing_key_wipe(struct signing_key *key)
{
    sodium_memzero(key, sizeof(*key));
}

void key_sign(const struct signing_key *key, struct span message,
              uint8_t signature[KEY_SIGNATURE_BYTES])
{
    if (crypto_sign_detached(signature, NULL, (const uint8_t *)message.data, message.len,
                             key->secret) < 0)
        abort();
}

bool key_verify(const struct public_key *key, struct span message,
                const uint8_t signature[KEY_SIGNATURE_BYTES])
{
    return crypto_sign_verify_detached(signature, (const uint8_t *)message.data, message.len,
                                       key->bytes) == 0;
}

json_t *key_to_jwk(const struct public_key *key)
{
    CLEANUP(buf_done) struct buf point = {0};
    base64url_encode(&point, key->bytes, sizeof(key->bytes));
    return json_pack("{ss ss ss}", "kty", "OKP", "crv", "Ed25519", "x", buf_text(&point));
}

static bool is_ed25519(const json_t *jwk)
{
    return strcmp(json_peek_text(jwk, "kty"), "OKP") == 0 &&
           strcmp(json_peek_text(jwk, "crv"), "Ed25519") == 0;
}

int key_from_jwk(const json_t *jwk, struct public_key *out, struct error *err)
{
    if (!is_ed25519(jwk))
        return error_set(err, ERR_USAGE, "expected the \"kty\" OKP and the \"crv\" Ed25519");
    CLEANUP(buf_done) struct buf point = {0};
    if (!base64url_decode(&point, span_of(json_peek_text(jwk, "x"))) ||
        point.len != KEY_PUBLIC_BYTES)
        return error_set(err, ERR_USAGE, "\"x\" must be %d bytes in base64url", KEY_PUBLIC_BYTES);
    memcpy(out->bytes, point.data, sizeof(out->bytes));
    derive_id(out);
    return 0;
}

int key_check_id(const char *id, struct error *err)
{
    CLEANUP(buf_done) struct buf hash = {0};
    if (!base64url_decode(&hash, span_of(id)) || hash.len != crypto_hash_sha256_BYTES)
        return error_set(err, ERR_USAGE,
                         "expected a key's thumbprint, as `writ token key` prints it");
    return 0;
}

struct keyring *keyring_new(const char *issuer)
{
    if (sodium_init() < 0)
        abort();
    struct keyring *keyring = xcalloc(1, sizeof(*keyring));
    keyring->issuer = xstrdup(issuer);
    return keyring;
}

void keyring_add(struct keyring *keyring, const struct public_key *key)
{
    if (!keyring_find(keyring, key->id))
        *APPEND(keyring->keys, keyring->count) = *key;
}

const struct public_key *keyring_find(const struct keyring *keyring, const char *id)
{
    for (size_t i = 0; i < keyring->count; i++)
        if (strcmp(keyring->keys[i].id, id) == 0)
            return &keyring->keys[i];
    return NULL;
}

json_t *keyring_to_jwks(const struct keyring *keyring)
{
    json_t *keys = json_array();
    for (size_t i = 0; i < keyring->count; i++) {
        /* No `alg`: libraries disagree on its name, and find no key when it is not theirs. */
        json_t *jwk = key_to_jwk(&keyring->keys[i]);
        json_put(jwk, "use", json_string("sig"));
        json_put(jwk, "kid", json_string(keyring->keys[i].id));
        json_array_append_new(keys, jwk);
    }
    return json_pack("{so so}", "keys", keys, "issuer", json_bytes(keyring->issuer));
}

static int add_jwk(struct keyring *keyring, const json_t *jwk, struct error *err)
{
    struct public_key key;
    if (!is_ed25519(jwk))
        return 0;
    if (key_from_jwk(jwk, &key, err) < 0)
        return -1;
    if (strcmp(json_peek_text(jwk, "kid"), key.id) != 0)
        return error_set(err, ERR_USAGE, "\"kid\" must be the key's thumbprint, %s", key.id);
    keyring_add(keyring, &key);
    return 0;
}

int keyring_from_jwks(const json_t *jwks, struct keyring **out, struct error *err)
{
    CLEANUP(string_free) char *issuer = NULL;
    json_t *keys = NULL;
    if (json_get_text(jwks, "issuer", REQUIRED, &issuer, err) < 0 ||
        json_get_member(jwks, "keys", REQUIRED, JSON_ARRAY, &keys, err) < 0)
        return error_wrap(err, "key set");
    if (json_array_size(keys) > KEYRING_MAX_KEYS)
        return error_set(err, ERR_USAGE, "key set: more than %d keys", KEYRING_MAX_KEYS);

    CLEANUP(keyring_free) struct keyring *keyring = keyring_new(issuer);
    for (size_t i = 0; i < json_array_size(keys); i++)
        if (add_jwk(keyring, json_array_get(keys, i), err) < 0)
            return error_wrap(err, "key set: key %zu", i + 1);
    *out = TAKE(keyring);
    return 0;
}

void keyring_free(struct keyring **keyring)
{
    if (!*keyring)
        return;
    free((*keyring)->issuer);
    free((*keyring)->keys);
    free(TAKE(*keyring));
}
