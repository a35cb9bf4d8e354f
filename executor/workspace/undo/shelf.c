#include "executor/workspace/undo/shelf.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/home.h"
#include "base/path.h"
#include "base/text.h"
#include "executor/workspace/undo/quota.h"
#include "jail/shared/mount_api.h"
#include "policy/mint/limits.h"

static int append(struct shelf *shelf, const struct kept *record, struct error *err)
{
    CLEANUP(buf_done) struct buf text = {0};
    buf_printf(&text, "%c %o %" PRIu64 "%c%s%c%s%c", record->kind, record->mode, record->number, 0,
               record->path, 0, record->other ? record->other : "", 0);
    ssize_t len = pwrite(shelf->journal, text.data, text.len, shelf->size);
    if (len != (ssize_t)text.len) {
        errno = len < 0 ? errno : ENOSPC;
        error_format_errno(err, "cannot write in %s", shelf->path);
        (void)!ftruncate(shelf->journal, shelf->size);
        return -1;
    }
    shelf->size += len;
    shelf->count++;
    return 0;
}

static int read_limit(int64_t *out, struct error *err)
{
    const char *text = setting_of("WRIT_UNDO_LIMIT");
    *out = SHELF_PRECIOUS_BYTES;
    return text && limits_parse_size(text, out, err) < 0 ? error_wrap(err, "WRIT_UNDO_LIMIT") : 0;
}

/* Goes on after the last whole record. A writer that was killed may have left more. */
static int resume(struct shelf *shelf, struct error *err)
{
    CLEANUP(shelved_done) struct shelved earlier = {0};
    if (lseek(shelf->journal, 0, SEEK_END) == 0)
        return append(shelf, &(struct kept){KEPT_ORIGIN, .path = shelf->root, shelf->repo}, err);
    if (!shelved_read(shelf->path, &earlier))
        return error_set(err, ERR_SYSTEM, "cannot read the journal of %s", shelf->path);
    const struct kept *last = &earlier.records[earlier.count - 1];
    shelf->size = strchr(last->other, '\0') + 1 - earlier.journal.data;
    shelf->count = earlier.count;
    CLEANUP(string_free) char *unrecorded = shelved_file(&earlier, last + 1);
    unlink(unrecorded);
    return ftruncate(shelf->journal, shelf->size) < 0
               ? error_errno(err, "cannot write in %s", shelf->path)
               : 0;
}

static int open_shelf(struct shelf *shelf, struct error *err)
{
    if (shelf->path)
        return 0;
    CLEANUP(string_free) char *all = shelves_directory(shelf->writ_home, shelf->root);
    CLEANUP(string_free) char *path = path_join(all, shelf->name);
    if (read_limit(&shelf->limit_bytes, err) < 0 || directory_make(path, err) < 0)
        return -1;
    shelf->directory = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    shelf->journal = openat(shelf->directory, SHELF_JOURNAL, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    shelf->path = TAKE(path);
    if (shelf->journal < 0 || flock(shelf->journal, LOCK_SH) < 0 ||
        !(shelf->usage = quota_map(all)))
        error_format_errno(err, "cannot write in %s", shelf->path);
    else if (!shelf->may_resume && lseek(shelf->journal, 0, SEEK_END) != 0)
        error_format(err, ERR_CONFLICT, "the shelf %s exists already", shelf->path);
    else if (resume(shelf, err) == 0)
        return 0;
    shelf_done(shelf);
    return -1;
}

/* A link is the same file, so it serves only if the file has no other name to be changed by. */
static int store(const struct shelf *shelf, const char *path, const struct statx *file,
                 bool may_link, const char *name)
{
    CLEANUP(fd_close) int source = open_without_links(AT_FDCWD, path);
    char self[FD_PATH_BYTES];
    if (source < 0)
        return -1;
    fd_path(source, self);
    if (may_link && linkat(AT_FDCWD, self, shelf->directory, name, AT_SYMLINK_FOLLOW) == 0)
        return 0;
    if (S_ISLNK(file->stx_mode)) {
        char text[PATH_MAX] = {0};
        return readlinkat(source, "", text, sizeof(text) - 1) < 0
                   ? -1
                   : symlinkat(text, shelf->directory, name);
    }
    CLEANUP(fd_close) int from = open(self, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    CLEANUP(fd_close)
    int to = from < 0
                 ? -1
                 : openat(shelf->directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    struct timespec time = {file->stx_mtime.tv_sec, file->stx_mtime.tv_nsec};
    return to < 0 || fd_copy(from, to) < 0 ? -1 : futimens(to, (struct timespec[]){time, time});
}

static int put(struct shelf *shelf, const struct kept *record, const struct statx *file,
               bool is_going, struct error *err)
{
    if (open_shelf(shelf, err) < 0)
        return -1;
    if (!shelf->has_no_limit && !quota_has_room(shelf, record)) {
        CLEANUP(string_free) char *limit = text_size(shelf->limit_bytes);
        return error_set(err, ERR_TOO_LARGE,
                         "this worktree's kept files would pass %s; drop them with "
                         "`writ gc --kept` there, or set WRIT_UNDO_LIMIT higher",
                         limit);
    }
    char name[24];
    snprintf(name, sizeof(name), "%zu", shelf->count);
    bool may_link = is_going && (file->stx_nlink == 1 || record->kind == KEPT_SPARE);
    if (store(shelf, record->path, file, may_link, name) < 0) {
        error_format_errno(err, "cannot copy it to %s", shelf->path);
    } else if (append(shelf, record, err) == 0) {
        *quota_account(shelf->usage, record) += quota_cost(record);
        *(record->kind == KEPT_PRECIOUS ? &shelf->precious_bytes : &shelf->spare_bytes) +=
            quota_cost(record);
        return 0;
    }
    unlinkat(shelf->directory, name, 0);
    return -1;
}

int shelf_put(struct shelf *shelf, struct kept record, const struct statx *file, bool is_going,
              struct error *err)
{
    record.mode = file->stx_mode;
    record.number = file->stx_size;
    return put(shelf, &record, file, is_going, err) < 0 && record.kind == KEPT_PRECIOUS ? -1 : 0;
}

int shelf_adopt(struct shelf *shelf, const struct shelved *other, const struct kept *record,
                struct error *err)
{
    if (open_shelf(shelf, err) < 0)
        return -1;
    CLEANUP(string_free) char *file = shelved_file(other, record);
    CLEANUP(string_free) char *name = xasprintf("%zu", shelf->count);
    if (linkat(AT_FDCWD, file, shelf->directory, name, 0) < 0)
        return error_errno(err, "cannot write in %s", shelf->path);
    *quota_account(shelf->usage, record) += quota_cost(record);
    return append(shelf, record, err);
}

int shelf_note(struct shelf *shelf, struct kept record, struct error *err)
{
    return open_shelf(shelf, err) < 0 ? -1 : append(shelf, &record, err);
}

void shelf_discard(struct shelf *shelf)
{
    CLEANUP(shelved_done) struct shelved shelved = {0};
    bool exists = shelf->path && shelved_read(shelf->path, &shelved);
    shelf_done(shelf);
    if (exists)
        shelved_remove(&shelved);
}

char *shelf_name_new(const char *kind)
{
    return xasprintf("%s-%08x%04x", kind, randombytes_random(), randombytes_uniform(1 << 16));
}

void shelf_rewind(struct shelf *shelf, const struct shelf *earlier)
{
    if (shelf->path && !earlier->path) {
        shelf_discard(shelf);
        shelf->size = 0;
        shelf->count = 0;
    }
    if (!shelf->path || shelf->count == earlier->count ||
        ftruncate(shelf->journal, earlier->size) < 0)
        return;
    for (; shelf->count > earlier->count; shelf->count--) {
        char name[24];
        snprintf(name, sizeof(name), "%zu", shelf->count - 1);
        unlinkat(shelf->directory, name, 0);
    }
    shelf->usage->precious_bytes -= shelf->precious_bytes - earlier->precious_bytes;
    shelf->usage->spare_bytes -= shelf->spare_bytes - earlier->spare_bytes;
    shelf->precious_bytes = earlier->precious_bytes;
    shelf->spare_bytes = earlier->spare_bytes;
    shelf->size = earlier->size;
}

void shelf_done(struct shelf *shelf)
{
    if (!shelf->path)
        return;
    if (shelf->usage)
        munmap(TAKE(shelf->usage), sizeof(struct shelf_usage));
    fd_close(&shelf->directory);
    fd_close(&shelf->journal);
    string_free(&shelf->path);
}
