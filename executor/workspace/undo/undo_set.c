#include "executor/workspace/undo/undo_set.h"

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

static int append(struct undo_set *undo_set, const struct kept *record, struct error *err)
{
    CLEANUP(buf_done) struct buf text = {0};
    buf_printf(&text, "%c %o %" PRIu64 "%c%s%c%s%c", record->kind, record->mode, record->number, 0,
               record->path, 0, record->other ? record->other : "", 0);
    ssize_t len = pwrite(undo_set->journal, text.data, text.len, undo_set->size);
    if (len != (ssize_t)text.len) {
        errno = len < 0 ? errno : ENOSPC;
        error_format_errno(err, "cannot write in %s", undo_set->path);
        (void)!ftruncate(undo_set->journal, undo_set->size);
        return -1;
    }
    undo_set->size += len;
    undo_set->count++;
    return 0;
}

static int read_limit(int64_t *out, struct error *err)
{
    const char *text = setting_of("WRIT_UNDO_LIMIT");
    *out = UNDO_SET_PRECIOUS_BYTES;
    return text && limits_parse_size(text, out, err) < 0 ? error_wrap(err, "WRIT_UNDO_LIMIT") : 0;
}

/* Goes on after the last whole record. A writer that was killed may have left more. */
static int resume(struct undo_set *undo_set, struct error *err)
{
    CLEANUP(stored_set_done) struct stored_set earlier = {0};
    if (lseek(undo_set->journal, 0, SEEK_END) == 0)
        return append(undo_set, &(struct kept){KEPT_ORIGIN, .path = undo_set->root, undo_set->repo},
                      err);
    if (!stored_set_read(undo_set->path, &earlier))
        return error_set(err, ERR_SYSTEM, "cannot read the journal of %s", undo_set->path);
    const struct kept *last = &earlier.records[earlier.count - 1];
    undo_set->size = strchr(last->other, '\0') + 1 - earlier.journal.data;
    undo_set->count = earlier.count;
    CLEANUP(string_free) char *unrecorded = stored_set_file(&earlier, last + 1);
    unlink(unrecorded);
    return ftruncate(undo_set->journal, undo_set->size) < 0
               ? error_errno(err, "cannot write in %s", undo_set->path)
               : 0;
}

static int open_undo_set(struct undo_set *undo_set, struct error *err)
{
    if (undo_set->path)
        return 0;
    CLEANUP(string_free) char *all = undo_sets_directory(undo_set->writ_home, undo_set->root);
    CLEANUP(string_free) char *path = path_join(all, undo_set->name);
    if (read_limit(&undo_set->limit_bytes, err) < 0 || directory_make(path, err) < 0)
        return -1;
    undo_set->directory = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    undo_set->journal =
        openat(undo_set->directory, UNDO_SET_JOURNAL, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    undo_set->path = TAKE(path);
    if (undo_set->journal < 0 || flock(undo_set->journal, LOCK_SH) < 0 ||
        !(undo_set->usage = quota_map(all)))
        error_format_errno(err, "cannot write in %s", undo_set->path);
    else if (!undo_set->may_resume && lseek(undo_set->journal, 0, SEEK_END) != 0)
        error_format(err, ERR_CONFLICT, "the undo set %s exists already", undo_set->path);
    else if (resume(undo_set, err) == 0)
        return 0;
    undo_set_done(undo_set);
    return -1;
}

/* A link is the same file, so it serves only if the file has no other name to be changed by. */
static int store(const struct undo_set *undo_set, const char *path, const struct statx *file,
                 bool may_link, const char *name)
{
    CLEANUP(fd_close) int source = open_without_links(AT_FDCWD, path);
    char self[FD_PATH_BYTES];
    if (source < 0)
        return -1;
    fd_path(source, self);
    if (may_link && linkat(AT_FDCWD, self, undo_set->directory, name, AT_SYMLINK_FOLLOW) == 0)
        return 0;
    if (S_ISLNK(file->stx_mode)) {
        char text[PATH_MAX] = {0};
        return readlinkat(source, "", text, sizeof(text) - 1) < 0
                   ? -1
                   : symlinkat(text, undo_set->directory, name);
    }
    CLEANUP(fd_close) int from = open(self, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    CLEANUP(fd_close)
    int to = from < 0
                 ? -1
                 : openat(undo_set->directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    struct timespec time = {file->stx_mtime.tv_sec, file->stx_mtime.tv_nsec};
    return to < 0 || fd_copy(from, to) < 0 ? -1 : futimens(to, (struct timespec[]){time, time});
}

static int put(struct undo_set *undo_set, const struct kept *record, const struct statx *file,
               bool is_going, struct error *err)
{
    if (open_undo_set(undo_set, err) < 0)
        return -1;
    if (!undo_set->has_no_limit && !quota_has_room(undo_set, record)) {
        CLEANUP(string_free) char *limit = text_size(undo_set->limit_bytes);
        return error_set(err, ERR_TOO_LARGE,
                         "this worktree's kept files would pass %s; drop them with "
                         "`writ gc --kept` there, or set WRIT_UNDO_LIMIT higher",
                         limit);
    }
    char name[24];
    snprintf(name, sizeof(name), "%zu", undo_set->count);
    bool may_link = is_going && (file->stx_nlink == 1 || record->kind == KEPT_SPARE);
    if (store(undo_set, record->path, file, may_link, name) < 0) {
        error_format_errno(err, "cannot copy it to %s", undo_set->path);
    } else if (append(undo_set, record, err) == 0) {
        *quota_account(undo_set->usage, record) += quota_cost(record);
        *(record->kind == KEPT_PRECIOUS ? &undo_set->precious_bytes : &undo_set->spare_bytes) +=
            quota_cost(record);
        return 0;
    }
    unlinkat(undo_set->directory, name, 0);
    return -1;
}

int undo_set_put(struct undo_set *undo_set, struct kept record, const struct statx *file,
                 bool is_going, struct error *err)
{
    record.mode = file->stx_mode;
    record.number = file->stx_size;
    return put(undo_set, &record, file, is_going, err) < 0 && record.kind == KEPT_PRECIOUS ? -1 : 0;
}

int undo_set_adopt(struct undo_set *undo_set, const struct stored_set *other,
                   const struct kept *record, struct error *err)
{
    if (open_undo_set(undo_set, err) < 0)
        return -1;
    CLEANUP(string_free) char *file = stored_set_file(other, record);
    CLEANUP(string_free) char *name = xasprintf("%zu", undo_set->count);
    if (linkat(AT_FDCWD, file, undo_set->directory, name, 0) < 0)
        return error_errno(err, "cannot write in %s", undo_set->path);
    *quota_account(undo_set->usage, record) += quota_cost(record);
    return append(undo_set, record, err);
}

int undo_set_note(struct undo_set *undo_set, struct kept record, struct error *err)
{
    return open_undo_set(undo_set, err) < 0 ? -1 : append(undo_set, &record, err);
}

void undo_set_discard(struct undo_set *undo_set)
{
    CLEANUP(stored_set_done) struct stored_set stored = {0};
    bool exists = undo_set->path && stored_set_read(undo_set->path, &stored);
    undo_set_done(undo_set);
    if (exists)
        stored_set_remove(&stored);
}

char *undo_set_name_new(const char *kind)
{
    return xasprintf("%s-%08x%04x", kind, randombytes_random(), randombytes_uniform(1 << 16));
}

void undo_set_rewind(struct undo_set *undo_set, const struct undo_set *earlier)
{
    if (undo_set->path && !earlier->path) {
        undo_set_discard(undo_set);
        undo_set->size = 0;
        undo_set->count = 0;
    }
    if (!undo_set->path || undo_set->count == earlier->count ||
        ftruncate(undo_set->journal, earlier->size) < 0)
        return;
    for (; undo_set->count > earlier->count; undo_set->count--) {
        char name[24];
        snprintf(name, sizeof(name), "%zu", undo_set->count - 1);
        unlinkat(undo_set->directory, name, 0);
    }
    undo_set->usage->precious_bytes -= undo_set->precious_bytes - earlier->precious_bytes;
    undo_set->usage->spare_bytes -= undo_set->spare_bytes - earlier->spare_bytes;
    undo_set->precious_bytes = earlier->precious_bytes;
    undo_set->spare_bytes = earlier->spare_bytes;
    undo_set->size = earlier->size;
}

void undo_set_done(struct undo_set *undo_set)
{
    if (!undo_set->path)
        return;
    if (undo_set->usage)
        munmap(TAKE(undo_set->usage), sizeof(struct undo_set_usage));
    fd_close(&undo_set->directory);
    fd_close(&undo_set->journal);
    string_free(&undo_set->path);
}
