#include "tokens/secret.h"

#include <sodium.h>
#include <stdlib.h>

#include "base/alloc.h"

void secret_random(void *out, size_t len)
{
    if (sodium_init() < 0)
        abort();
    randombytes_buf(out, len);
}

static char *to_hex(const uint8_t *bytes, size_t len)
{
    return sodium_bin2hex(xmalloc(2 * len + 1), 2 * len + 1, bytes, len);
}

char *secret_random_hex(size_t bytes)
{
    uint8_t *random = xcalloc(bytes, 1);
    secret_random(random, bytes);
    char *hex = to_hex(random, bytes);
    sodium_memzero(random, bytes);
    free(random);
    return hex;
}

struct digest secret_hash(const struct hash_key *key, struct span data)
{
    struct digest digest;
    if (crypto_generichash(digest.bytes, sizeof(digest.bytes), (const uint8_t *)data.data, data.len,
                           key ? key->bytes : NULL, key ? sizeof(key->bytes) : 0) < 0)
        abort();
    return digest;
}

char *secret_hash_hex(struct span data)
{
    struct digest digest = secret_hash(NULL, data);
    return digest_to_hex(&digest);
}

uint64_t secret_quick_hash(const struct quick_key *key, struct span data)
{
    uint64_t hash = 0;
    crypto_shorthash((unsigned char *)&hash, (const unsigned char *)data.data, data.len,
                     key->bytes);
    return hash;
}

struct digest secret_sha256(struct span data)
{
    struct digest digest;
    crypto_hash_sha256(digest.bytes, (const uint8_t *)data.data, data.len);
    return digest;
}

bool secret_equals(struct span left, struct span right)
{
    if (left.len != right.len)
        return false;
    /* sodium_memcmp goes byte by byte, and is slower than a hash. */
    const uint8_t *one = (const uint8_t *)left.data;
    const uint8_t *other = (const uint8_t *)right.data;
    int difference = 0;
    size_t at = 0;
    for (; left.len - at >= crypto_verify_64_BYTES; at += crypto_verify_64_BYTES)
        difference |= crypto_verify_64(one + at, other + at);
    return (difference | sodium_memcmp(one + at, other + at, left.len - at)) == 0;
}

bool digest_equals(const struct digest *left, const struct digest *right)
{
    return sodium_memcmp(left->bytes, right->bytes, sizeof(left->bytes)) == 0;
}

char *digest_to_hex(const struct digest *digest)
{
    return to_hex(digest->bytes, sizeof(digest->bytes));
}
