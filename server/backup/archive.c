#include "server/backup/archive.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "tokens/secret.h"

#define MAGIC_BYTES 16
#define MANIFEST_BYTES 4096
#define TRAILER_BYTES (MANIFEST_BYTES + sizeof(struct digest))

static const char archive_magic[MAGIC_BYTES] = "Writ backup v1\n";
static const char sqlite_magic[MAGIC_BYTES] = "SQLite format 3";

struct mapped_file {
    char *data;
    size_t len;
};

static void mapping_done(struct mapped_file *mapping)
{
    if (mapping->data)
        munmap(mapping->data, mapping->len);
}

/* Leaves the descriptor at the end. */
static int map_file(int fd, struct mapped_file *out, struct error *err)
{
    off_t len = lseek(fd, 0, SEEK_END);
    void *data = len < 0 ? MAP_FAILED : mmap(NULL, (size_t)len, PROT_READ, MAP_SHARED, fd, 0);
    if (data == MAP_FAILED)
        return error_errno(err, "cannot read the copy of the database");
    *out = (struct mapped_file){data, (size_t)len};
    return 0;
}

static int set_magic(int fd, const char magic[MAGIC_BYTES], struct error *err)
{
    if (pwrite(fd, magic, MAGIC_BYTES, 0) != MAGIC_BYTES)
        return error_errno(err, "cannot write the copy of the database");
    return 0;
}

int archive_pack(int fd, const json_t *manifest, struct error *err)
{
    CLEANUP(buf_wipe) struct buf text = {0};
    json_write(&text, manifest);
    if (text.len > MANIFEST_BYTES)
        return error_set(err, ERR_TOO_LARGE, "the manifest exceeds %d bytes", MANIFEST_BYTES);
    buf_printf(&text, "%*s", (int)(MANIFEST_BYTES - text.len), "");

    CLEANUP(mapping_done) struct mapped_file all = {0};
    if (lseek(fd, 0, SEEK_END) < 0)
        return error_errno(err, "cannot write the copy of the database");
    if (set_magic(fd, archive_magic, err) < 0 || fd_write_all(fd, buf_span(&text), err) < 0 ||
        map_file(fd, &all, err) < 0)
        return -1;
    struct digest digest = secret_hash(NULL, (struct span){all.data, all.len});
    if (fd_write_all(fd, (struct span){(const char *)digest.bytes, sizeof(digest)}, err) < 0)
        return -1;
    return fsync(fd) < 0 ? error_errno(err, "cannot sync the backup") : 0;
}

static int copy_in(const char *path, int fd, struct error *err)
{
    char magic[MAGIC_BYTES];
    CLEANUP(fd_close) int from = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    ssize_t len = from < 0 ? -1 : pread(from, magic, sizeof(magic), 0);
    if (len < 0)
        return error_set(err, ERR_USAGE, "cannot read %s: %m", path);
    if (len != MAGIC_BYTES || memcmp(magic, archive_magic, MAGIC_BYTES) != 0)
        return error_set(err, ERR_USAGE, "%s is not a file that `writ server backup` made", path);
    return fd_copy_all(from, fd, err) < 0 ? error_wrap(err, "%s", path) : 0;
}

static bool is_whole(const struct mapped_file *all)
{
    if (all->len < MAGIC_BYTES + TRAILER_BYTES)
        return false;
    struct digest stated;
    size_t len = all->len - sizeof(stated);
    memcpy(stated.bytes, all->data + len, sizeof(stated));
    struct digest found = secret_hash(NULL, (struct span){all->data, len});
    return digest_equals(&stated, &found);
}

int archive_unpack(const char *path, int fd, json_t **manifest, struct error *err)
{
    /* The copy is what is checked, so the file cannot change between the check and its use. */
    CLEANUP(mapping_done) struct mapped_file all = {0};
    if (copy_in(path, fd, err) < 0 || map_file(fd, &all, err) < 0)
        return -1;
    CLEANUP(json_free) json_t *value = NULL;
    size_t len = all.len - TRAILER_BYTES;
    if (!is_whole(&all) ||
        json_parse((struct span){all.data + len, MANIFEST_BYTES}, &value, err) < 0)
        return error_set(err, ERR_USAGE,
                         "%s is damaged or cut short: it does not match its checksum", path);
    if (set_magic(fd, sqlite_magic, err) < 0)
        return -1;
    if (ftruncate(fd, (off_t)len) < 0 || fsync(fd) < 0)
        return error_errno(err, "cannot write the copy of the database");
    *manifest = TAKE(value);
    return 0;
}
