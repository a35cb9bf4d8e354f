#include "executor/workspace/shelf.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sodium.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/home.h"
#include "base/path.h"
#include "base/text.h"
#include "jail/shared/mount_api.h"
#include "policy/limits.h"
#include "tokens/secret.h"

/* A record is three texts, each with a NUL: "KIND MODE NUMBER", the path, and the other. */
#define JOURNAL "journal"
#define JOURNAL_MAX_BYTES (1 << 30)
#define UNDONE "undone" /* it holds the number of records that were put back */
#define LARGE_BYTES (1 << 20)
#define BLOCK_BYTES 4096
#define NS_A_DAY (INT64_C(86400) * 1000000000)

struct shelf_usage {
    _Atomic int64_t precious_bytes;
    _Atomic int64_t spare_bytes;
};

char *shelves_directory(const char *writ_home, const char *root)
{
    struct digest digest = secret_hash(NULL, span_of(root));
    CLEANUP(string_free) char *name = digest_to_hex(&digest);
    return xasprintf("%s/" SHELVES "/%.32s", writ_home, name);
}

int shelves_list_directories(const char *writ_home, struct strings *out, struct error *err)
{
    CLEANUP(string_free) char *all = path_join(writ_home, SHELVES);
    CLEANUP(strings_done) struct strings names = {0};
    if (directory_list(all, &names, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++)
        strings_adopt(out, path_join(all, names.items[i]));
    return 0;
}

/* NULL and errno on failure. */
static struct shelf_usage *map_usage(const char *directory)
{
    CLEANUP(string_free) char *path = path_join(directory, SHELVES_USAGE);
    CLEANUP(fd_close) int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 || (errno = posix_fallocate(fd, 0, sizeof(struct shelf_usage))) != 0)
        return NULL;
    void *usage = mmap(NULL, sizeof(struct shelf_usage), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return usage == MAP_FAILED ? NULL : usage;
}

bool kept_is_move(const struct kept *record)
{
    return record->kind == KEPT_MOVE || record->kind == KEPT_SPARE_MOVE;
}

bool kept_has_file(const struct kept *record)
{
    return record->kind == KEPT_PRECIOUS || record->kind == KEPT_SPARE;
}

static int64_t cost_of(const struct kept *record)
{
    return kept_has_file(record) ? (int64_t)record->number + BLOCK_BYTES : 0;
}

static _Atomic int64_t *account_of(struct shelf_usage *usage, const struct kept *record)
{
    return record->kind == KEPT_PRECIOUS ? &usage->precious_bytes : &usage->spare_bytes;
}

/* Removes the spare files, or with `whole` the shelf. False if it is open. */
static bool purge(const struct shelved *shelved, bool whole)
{
    CLEANUP(string_free) char *journal = path_join(shelved->path, JOURNAL);
    CLEANUP(fd_close) int lock = open(journal, O_RDONLY | O_CLOEXEC);
    if (flock(lock, LOCK_EX | LOCK_NB) < 0)
        return false;

    CLEANUP(string_free) char *all = path_parent(shelved->path);
    struct shelf_usage *usage = map_usage(all);
    for (size_t i = 0; i < shelved->count; i++) {
        const struct kept *record = &shelved->records[i];
        CLEANUP(string_free) char *file = shelved_file(shelved, record);
        if ((whole ? kept_has_file(record) : record->kind == KEPT_SPARE) && unlink(file) == 0 &&
            usage)
            *account_of(usage, record) -= cost_of(record);
    }
    if (usage)
        munmap(usage, sizeof(*usage));
    struct error left_for_next_time;
    if (whole)
        (void)!tree_remove(shelved->path, &left_for_next_time);
    return true;
}

/*
 * Drops expired shelves and, `for_spare`, older spare files. Then counts anew if no other shelf is
 * open, so that shelves which were removed by hand do not count for ever.
 */
static void make_room(const struct shelf *shelf, bool for_spare)
{
    CLEANUP(string_free) char *all = path_parent(shelf->path);
    CLEANUP(shelves_done) struct shelves shelves = {0};
    struct shelf_usage counted = {0};
    bool is_alone = true;
    shelves_read(all, &shelves);
    for (size_t i = 0; i < shelves.count; i++) {
        const struct shelved *each = &shelves.items[i];
        bool whole = shelved_is_expired(each) || (for_spare && !shelved_is_precious(each));
        if (strcmp(each->path, shelf->path) != 0)
            is_alone &= whole || for_spare ? purge(each, whole) : !shelved_is_open(each);
        for (size_t j = 0; j < each->count; j++) {
            struct stat status;
            CLEANUP(string_free) char *file = shelved_file(each, &each->records[j]);
            if (lstat(file, &status) == 0)
                *account_of(&counted, &each->records[j]) += cost_of(&each->records[j]);
        }
    }
    if (is_alone) {
        shelf->usage->precious_bytes = counted.precious_bytes;
        shelf->usage->spare_bytes = counted.spare_bytes;
    }
}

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
    shelf->journal = openat(shelf->directory, JOURNAL, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    shelf->path = TAKE(path);
    if (shelf->journal < 0 || flock(shelf->journal, LOCK_SH) < 0 ||
        !(shelf->usage = map_usage(all)))
        error_format_errno(err, "cannot write in %s", shelf->path);
    else if (!shelf->may_resume && lseek(shelf->journal, 0, SEEK_END) != 0)
        error_format(err, ERR_CONFLICT, "the shelf %s exists already", shelf->path);
    else if (resume(shelf, err) == 0)
        return 0;
    shelf_done(shelf);
    return -1;
}

/* A database that every run writes would fill any quota. Its oldest and newest copies stay. */
static void drop_middle_versions(const struct shelf *shelf, const char *path)
{
    CLEANUP(string_free) char *all = path_parent(shelf->path);
    CLEANUP(shelves_done) struct shelves shelves = {0};
    CLEANUP(strings_done) struct strings copies = {0};
    shelves_read(all, &shelves);
    for (const struct shelved *each = shelves.items; each < shelves.items + shelves.count; each++)
        for (size_t i = each->count; i-- > 0;) {
            CLEANUP(string_free)
            char *copy =
                each->records[i].kind == KEPT_PRECIOUS && strcmp(each->records[i].path, path) == 0
                    ? shelved_file(each, &each->records[i])
                    : NULL;
            if (copy && access(copy, F_OK) == 0)
                strings_add(&copies, copy);
        }
    /* The older half, since the latest runs are the likeliest to be undone. */
    for (size_t i = MAX(copies.count / 2, 1); i + 1 < copies.count; i++) {
        struct stat status;
        if (lstat(copies.items[i], &status) == 0 && unlink(copies.items[i]) == 0)
            shelf->usage->precious_bytes -= status.st_size + BLOCK_BYTES;
    }
}

static bool has_room(struct shelf *shelf, const struct kept *record)
{
    bool is_precious = record->kind == KEPT_PRECIOUS;
    int64_t room = (is_precious ? shelf->limit_bytes : SHELF_SPARE_BYTES) - cost_of(record);
    if (*account_of(shelf->usage, record) > room && room >= 0 && !shelf->has_made_room) {
        make_room(shelf, !is_precious);
        shelf->has_made_room = true;
    }
    if (is_precious && *account_of(shelf->usage, record) > room && record->number >= LARGE_BYTES)
        drop_middle_versions(shelf, record->path);
    return *account_of(shelf->usage, record) <= room;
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
    if (!shelf->has_no_limit && !has_room(shelf, record)) {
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
        *account_of(shelf->usage, record) += cost_of(record);
        *(record->kind == KEPT_PRECIOUS ? &shelf->precious_bytes : &shelf->spare_bytes) +=
            cost_of(record);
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
    *account_of(shelf->usage, record) += cost_of(record);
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

bool shelved_read(const char *path, struct shelved *out)
{
    struct stat status;
    struct error ignored;
    CLEANUP(shelved_done) struct shelved shelved = {.path = xstrdup(path)};
    CLEANUP(string_free) char *journal = path_join(path, JOURNAL);
    if (stat(journal, &status) < 0 ||
        file_read(journal, JOURNAL_MAX_BYTES, &shelved.journal, &ignored) < 0)
        return false;
    shelved.changed_ns = status.st_mtime * INT64_C(1000000000) + status.st_mtim.tv_nsec;

    struct span rest = buf_span(&shelved.journal);
    const char *end = rest.data + rest.len;
    for (struct span head, first, second;
         span_next(&rest, '\0', &head) && head.len > 2 && span_next(&rest, '\0', &first) &&
         span_next(&rest, '\0', &second) && second.data + second.len < end;) {
        char *number = NULL;
        unsigned mode = (unsigned)strtoul(head.data + 2, &number, 8);
        *APPEND(shelved.records, shelved.count) =
            (struct kept){(enum kept_kind)head.data[0], mode, strtoull(number, NULL, 10),
                          first.data, second.data};
    }
    if (shelved.count == 0 || shelved.records[0].kind != KEPT_ORIGIN)
        return false;
    *out = shelved_take(&shelved);
    return true;
}

static int newest_first(const void *one, const void *other)
{
    int64_t first = ((const struct shelved *)one)->changed_ns;
    int64_t second = ((const struct shelved *)other)->changed_ns;
    return (first < second) - (first > second);
}

void shelves_read(const char *directory, struct shelves *out)
{
    struct error ignored;
    CLEANUP(strings_done) struct strings names = {0};
    if (directory_list(directory, &names, &ignored) < 0)
        return;
    for (size_t i = 0; i < names.count; i++) {
        struct shelved shelved;
        CLEANUP(string_free) char *path = path_join(directory, names.items[i]);
        if (shelved_read(path, &shelved))
            *APPEND(out->items, out->count) = shelved;
    }
    if (out->count > 1)
        qsort(out->items, out->count, sizeof(*out->items), newest_first);
}

bool shelved_is_precious(const struct shelved *shelved)
{
    for (size_t i = 0; i < shelved->count; i++)
        if (shelved->records[i].kind == KEPT_PRECIOUS || shelved->records[i].kind == KEPT_MOVE)
            return true;
    return false;
}

const char *shelved_spell(const struct shelved *shelved, const char *path)
{
    const char *relative = path_below(shelved->records[0].path, path);
    return relative ? relative : path;
}

char *shelved_file(const struct shelved *shelved, const struct kept *record)
{
    return xasprintf("%s/%td", shelved->path, record - shelved->records);
}

bool shelved_is_open(const struct shelved *shelved)
{
    CLEANUP(string_free) char *journal = path_join(shelved->path, JOURNAL);
    CLEANUP(fd_close) int lock = open(journal, O_RDONLY | O_CLOEXEC);
    return lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) < 0;
}

bool shelved_is_undone(const struct shelved *shelved)
{
    struct error ignored;
    int64_t count = 0;
    CLEANUP(buf_done) struct buf text = {0};
    CLEANUP(string_free) char *path = path_join(shelved->path, UNDONE);
    return file_read(path, BLOCK_BYTES, &text, &ignored) == 0 &&
           text_to_number(buf_span(&text), INT64_MAX, &count) && (size_t)count == shelved->count;
}

void shelved_mark_undone(const struct shelved *shelved)
{
    struct error a_repeat_is_harmless;
    CLEANUP(string_free) char *path = path_join(shelved->path, UNDONE);
    CLEANUP(string_free) char *count = xasprintf("%zu", shelved->count);
    (void)!file_replace(path, span_of(count), FILE_CACHED, &a_repeat_is_harmless);
}

bool shelved_is_expired(const struct shelved *shelved)
{
    int64_t age_days = (clock_now_ms() * 1000000 - shelved->changed_ns) / NS_A_DAY;
    return age_days >= (shelved_is_precious(shelved) ? SHELF_DAYS : SHELF_SPARE_DAYS);
}

int64_t shelved_bytes(const struct shelved *shelved)
{
    int64_t bytes = 0;
    for (size_t i = 0; i < shelved->count; i++)
        bytes += kept_has_file(&shelved->records[i]) ? (int64_t)shelved->records[i].number : 0;
    return bytes;
}

bool shelved_remove(const struct shelved *shelved)
{
    return purge(shelved, true);
}

void shelves_remove_empty(const char *directory)
{
    struct error ignored;
    CLEANUP(strings_done) struct strings names = {0};
    CLEANUP(string_free) char *usage = path_join(directory, SHELVES_USAGE);
    if (directory_list(directory, &names, &ignored) == 0 && names.count == 1)
        unlink(usage);
    rmdir(directory);
}

struct shelved shelved_take(struct shelved *shelved)
{
    struct shelved taken = *shelved;
    *shelved = (struct shelved){0};
    return taken;
}

void shelved_done(struct shelved *shelved)
{
    free(shelved->path);
    buf_done(&shelved->journal);
    free(shelved->records);
    *shelved = (struct shelved){0};
}

void shelves_done(struct shelves *shelves)
{
    for (size_t i = 0; i < shelves->count; i++)
        shelved_done(&shelves->items[i]);
    free(shelves->items);
    *shelves = (struct shelves){0};
}
