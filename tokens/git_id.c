#include "tokens/git_id.h"

#include <sha1.h>
#include <sodium.h>
#include <stdio.h>

void git_id_compute(const char *type, struct span content, size_t id_bytes, uint8_t *out)
{
    char head[32];
    size_t head_len = (size_t)snprintf(head, sizeof(head), "%s %zu", type, content.len) + 1;
    if (id_bytes == GIT_SHA1_BYTES) {
        SHA1_CTX hash;
        SHA1Init(&hash);
        SHA1Update(&hash, (const uint8_t *)head, head_len);
        SHA1Update(&hash, (const uint8_t *)content.data, content.len);
        SHA1Final(out, &hash);
    } else {
        crypto_hash_sha256_state hash;
        crypto_hash_sha256_init(&hash);
        crypto_hash_sha256_update(&hash, (const uint8_t *)head, head_len);
        crypto_hash_sha256_update(&hash, (const uint8_t *)content.data, content.len);
        crypto_hash_sha256_final(&hash, out);
    }
}
