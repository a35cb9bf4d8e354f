#include "tokens/cipher.h"

#include <sodium.h>

#include "base/alloc.h"
#include "tokens/base64.h"
#include "tokens/secret.h"

#define NONCE_BYTES crypto_aead_xchacha20poly1305_ietf_NPUBBYTES
#define OVERHEAD_BYTES (NONCE_BYTES + crypto_aead_xchacha20poly1305_ietf_ABYTES)

char *cipher_seal(const struct cipher_key *key, struct span context, struct span plain)
{
    CLEANUP(string_free) char *storage = xcalloc(plain.len + OVERHEAD_BYTES, 1);
    uint8_t *nonce = (uint8_t *)storage;
    secret_random(nonce, NONCE_BYTES);
    crypto_aead_xchacha20poly1305_ietf_encrypt(
        nonce + NONCE_BYTES, NULL, (const uint8_t *)plain.data, plain.len,
        (const uint8_t *)context.data, context.len, NULL, nonce, key->bytes);
    struct buf text = {0};
    base64url_encode(&text, nonce, plain.len + OVERHEAD_BYTES);
    return buf_take(&text);
}

char *cipher_open(const struct cipher_key *key, struct span context, struct span sealed)
{
    CLEANUP(buf_done) struct buf bytes = {0};
    if (!base64url_decode(&bytes, sealed) || bytes.len < OVERHEAD_BYTES)
        return NULL;
    const uint8_t *nonce = (const uint8_t *)bytes.data;
    CLEANUP(secret_free) char *plain = xcalloc(bytes.len - OVERHEAD_BYTES + 1, 1);
    int result = crypto_aead_xchacha20poly1305_ietf_decrypt(
        (uint8_t *)plain, NULL, NULL, nonce + NONCE_BYTES, bytes.len - NONCE_BYTES,
        (const uint8_t *)context.data, context.len, nonce, key->bytes);
    return result == 0 ? TAKE(plain) : NULL;
}
