#include "git/publish/lfs.h"

#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "git/repo/beneath.h"
#include "git/repo/refs.h"

#define LFS_MAX_BYTES (64LL << 30)
#define ID_DIGITS (2UL * crypto_hash_sha256_BYTES)

struct pointer {
    char id[ID_DIGITS + 1];
    int64_t size;
};

static bool cut_prefix(struct span *line, const char *prefix)
{
    if (!span_starts_with(*line, prefix))
        return false;
    *line = (struct span){line->data + strlen(prefix), line->len - strlen(prefix)};
    return true;
}

static bool parse_pointer(struct span text, struct pointer *out)
{
    *out = (struct pointer){.size = -1};
    if (!span_starts_with(text, "version https://"))
        return false;
    for (struct span line; span_next(&text, '\n', &line);) {
        if (cut_prefix(&line, "oid sha256:") && line.len == ID_DIGITS && refs_is_object_id(line))
            memcpy(out->id, line.data, ID_DIGITS);
        else if (cut_prefix(&line, "size ") && !text_to_number(line, LFS_MAX_BYTES, &out->size))
            return false;
    }
    return out->id[0] && out->size >= 0;
}

static int copy_verified(int source, int target, const struct pointer *pointer, struct error *err)
{
    crypto_hash_sha256_state hash;
    crypto_hash_sha256_init(&hash);
    int64_t total = 0;
    char chunk[65536];
    for (ssize_t len; total <= pointer->size && (len = read(source, chunk, sizeof(chunk)));) {
        if (len < 0)
            return error_errno(err, "cannot read the LFS object %s", pointer->id);
        total += len;
        crypto_hash_sha256_update(&hash, (const unsigned char *)chunk, (size_t)len);
        if (fd_write_all(target, (struct span){chunk, (size_t)len}, err) < 0)
            return -1;
    }
    unsigned char digest[crypto_hash_sha256_BYTES];
    char id[ID_DIGITS + 1];
    crypto_hash_sha256_final(&hash, digest);
    sodium_bin2hex(id, sizeof(id), digest, sizeof(digest));
    if (total != pointer->size || strcmp(id, pointer->id) != 0)
        return error_set(err, ERR_DENIED, "the LFS object %s is not what its pointer says",
                         pointer->id);
    return fsync(target) < 0 ? error_errno(err, "cannot write an LFS object") : 0;
}

static int import_object(const struct worktree *worktree, const struct pointer *pointer,
                         struct error *err)
{
    const char *store = worktree->cache.settings.lfs_objects;
    CLEANUP(string_free)
    char *name = xasprintf("%.2s/%.2s/%s", pointer->id, pointer->id + 2, pointer->id);
    if (checkout_has(store, name))
        return 0;
    CLEANUP(string_free) char *private = path_join("lfs/objects", name);
    CLEANUP(fd_close) int source = beneath_open(worktree->private_fd, private, err);
    if (source < 0)
        return err->code == ERR_NOT_FOUND ? 0 : -1;

    CLEANUP(string_free) char *path = path_join(store, name);
    CLEANUP(string_free) char *directory = path_parent(path);
    CLEANUP(string_free) char *draft = xasprintf("%s/writ-%s.tmp", directory, worktree->id);
    if (directory_make(directory, err) < 0)
        return -1;
    CLEANUP(fd_close) int target = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (target < 0)
        return error_errno(err, "cannot create %s", draft);
    int result = copy_verified(source, target, pointer, err);
    if (result == 0 && rename(draft, path) < 0)
        result = error_errno(err, "cannot create %s", path);
    if (result < 0)
        unlink(draft);
    return result;
}

int lfs_import(const struct worktree *worktree, const struct quarantine *quarantine,
               struct error *err)
{
    if (!beneath_has(worktree->private_fd, "lfs/objects"))
        return 0;
    /* A pointer is shorter than 1,024 bytes. */
    CLEANUP(buf_done) struct buf small = {0};
    CLEANUP(buf_done) struct buf contents = {0};
    if (git_run(&quarantine->git,
                GIT_ARGS("rev-list", "--objects", "--no-object-names", "--filter=object:type=blob",
                         "--filter=blob:limit=1024", "--stdin"),
                (struct git_io){.input = buf_span(&quarantine->range), .output = &small},
                err) < 0 ||
        git_run(&quarantine->git, GIT_ARGS("cat-file", "--batch=%(objectsize)"),
                (struct git_io){.input = buf_span(&small), .output = &contents}, err) < 0)
        return -1;

    struct span rest = buf_span(&contents);
    for (struct span header; span_next(&rest, '\n', &header);) {
        int64_t size = 0;
        if (!text_to_number(header, INT32_MAX, &size) || (size_t)size >= rest.len)
            return error_set(err, ERR_INTERNAL, "git printed an object that Writ cannot read");
        struct pointer pointer;
        if (parse_pointer((struct span){rest.data, (size_t)size}, &pointer) &&
            import_object(worktree, &pointer, err) < 0)
            return -1;
        rest = (struct span){rest.data + size + 1, rest.len - (size_t)size - 1};
    }
    return 0;
}
