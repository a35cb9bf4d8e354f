#include "git/repo/blob.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "base/file.h"
#include "git/repo/beneath.h"
#include "tokens/git_id.h"

bool blob_is(struct span content, struct span id)
{
    uint8_t digest[GIT_SHA256_BYTES];
    if (id.len != GIT_SHA1_BYTES && id.len != GIT_SHA256_BYTES)
        return false;
    git_id_compute("blob", content, id.len, digest);
    return memcmp(digest, id.data, id.len) == 0;
}

bool blob_is_beneath(int top, const char *path, struct span id)
{
    char target[PATH_MAX];
    ssize_t len = readlinkat(top, path, target, sizeof(target));
    if (len > 0)
        return blob_is((struct span){target, (size_t)len}, id);
    struct error ignored;
    CLEANUP(buf_wipe) struct buf content = {0};
    return beneath_read(top, path, BLOB_MAX_BYTES, &content, &ignored) == 0 &&
           blob_is(buf_span(&content), id);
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
