#include "git/repo/blob.h"

#include <fcntl.h>
#include <limits.h>
#include <sha1.h>
#include <sodium.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "git/repo/beneath.h"

bool blob_is(struct span content, struct span id)
{
    uint8_t digest[crypto_hash_sha256_BYTES];
    char head[32];
    size_t head_len = (size_t)snprintf(head, sizeof(head), "blob %zu", content.len) + 1;
    if (id.len == SHA1_DIGEST_LENGTH) {
        SHA1_CTX hash;
        SHA1Init(&hash);
        SHA1Update(&hash, (const uint8_t *)head, head_len);
        SHA1Update(&hash, (const uint8_t *)content.data, content.len);
        SHA1Final(digest, &hash);
    } else {
        crypto_hash_sha256_state hash;
        crypto_hash_sha256_init(&hash);
        crypto_hash_sha256_update(&hash, (const uint8_t *)head, head_len);
        crypto_hash_sha256_update(&hash, (const uint8_t *)content.data, content.len);
        crypto_hash_sha256_final(&hash, digest);
    }
    return (id.len == SHA1_DIGEST_LENGTH || id.len == sizeof(digest)) &&
           memcmp(digest, id.data, id.len) == 0;
}

/* True if there was a CR LF. */
static bool drop_carriage_returns(struct buf *text)
{
    size_t kept = 0;
    size_t len = text->len;
    for (size_t i = 0; i < len; i++)
        if (text->data[i] != '\r' || text->data[i + 1] != '\n')
            text->data[kept++] = text->data[i];
    buf_truncate(text, kept);
    return kept < len;
}

bool blob_is_at(const char *path, struct span id)
{
    char target[PATH_MAX];
    ssize_t len = readlink(path, target, sizeof(target));
    if (len > 0)
        return blob_is((struct span){target, (size_t)len}, id);

    struct error ignored;
    CLEANUP(buf_wipe) struct buf content = {0};
    return beneath_read_path(path, BLOB_MAX_BYTES, &content, &ignored) == 0 &&
           (blob_is(buf_span(&content), id) ||
            (drop_carriage_returns(&content) && blob_is(buf_span(&content), id)));
}
