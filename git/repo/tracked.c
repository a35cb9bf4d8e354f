#include "git/repo/tracked.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "git/repo/beneath.h"
#include "git/repo/blob.h"

#define ENTRIES_A_MARK 32

static void describe(const struct index_reader *entry, time_t written_s, struct tracked_file *file)
{
    file->is_gitlink = entry->mode == INDEX_MODE_GITLINK;
    memcpy(file->id, entry->id.data, entry->id.len);
    file->is_racy = entry->status[INDEX_MODIFIED_S] >= (uint32_t)written_s;
    file->mode = entry->mode;
    memcpy(file->status, entry->status, sizeof(file->status));
}

static void load_part(int admin, const char *name, const char *object_format, struct tracked *out)
{
    struct error ignored;
    struct stat index;
    CLEANUP(buf_done) struct buf bytes = {0};
    if (!beneath_stat(admin, name, &index) ||
        beneath_read(admin, name, INDEX_MAX_BYTES, &bytes, &ignored) < 0) {
        out->is_partial = true;
        return;
    }

    CLEANUP(index_reader_done)
    struct index_reader entry = index_reader_start(buf_span(&bytes), object_format);
    out->id_bytes = entry.id_bytes;
    out->written = index.st_mtim;
    while (index_reader_next(&entry)) {
        out->is_partial |= entry.stage != 0 || entry.intent_to_add;
        if (entry.stage != 0 || entry.path.len == 0)
            continue;
        struct tracked_file *file = APPEND(out->files, out->count);
        file->path = out->paths.len;
        buf_add(&out->paths, entry.path.data, entry.path.len + 1);
        describe(&entry, index.st_mtime, file);
    }
    out->is_partial |= entry.remaining > 0 || strcmp(name, "index") != 0;
    /* Only the extensions and the checksum are left. */
    out->lists_directories |=
        entry.rest.len > 0 && memmem(entry.rest.data, entry.rest.len, "UNTR", 4);
}

static int by_path(const void *one, const void *other, void *paths)
{
    return strcmp((char *)paths + ((const struct tracked_file *)one)->path,
                  (char *)paths + ((const struct tracked_file *)other)->path);
}

void tracked_load(const char *admin, const char *object_format, struct tracked *out)
{
    struct error ignored;
    CLEANUP(strings_done) struct strings names = {0};
    CLEANUP(fd_close) int top = open(admin, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (top < 0 || directory_list(admin, &names, &ignored) < 0)
        return;
    load_part(top, "index", object_format, out);
    size_t sorted = out->count;
    for (size_t i = 0; i < names.count; i++)
        if (text_starts_with(names.items[i], "sharedindex."))
            load_part(top, names.items[i], object_format, out);
    if (out->count > sorted)
        qsort_r(out->files, out->count, sizeof(*out->files), by_path, out->paths.data);
}

static bool may_be_split(const char *admin)
{
    struct error ignored;
    CLEANUP(strings_done) struct strings names = {0};
    bool is_split = directory_list(admin, &names, &ignored) < 0;
    for (size_t i = 0; i < names.count; i++)
        is_split |= text_starts_with(names.items[i], "sharedindex.");
    return is_split;
}

/* Git replaces an index and never rewrites one, and maps it too. */
bool tracked_skim(const char *admin, const char *object_format, struct skimmed *out)
{
    struct stat status;
    CLEANUP(string_free) char *path = xconcat(admin, "/index");
    CLEANUP(fd_close) int file = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file < 0 || fstat(file, &status) < 0 || status.st_size > INDEX_MAX_BYTES ||
        may_be_split(admin))
        return false;
    size_t len = (size_t)status.st_size;
    const char *bytes = mmap(NULL, len, PROT_READ, MAP_PRIVATE, file, 0);
    if (bytes == MAP_FAILED)
        return false;
    *out = (struct skimmed){{bytes, len}, .written_s = status.st_mtime};
    *APPEND(out->marks, out->mark_count) = index_reader_start(out->file, object_format);
    if (out->marks->version != 4)
        return true;
    skimmed_done(out);
    return false;
}

static bool starts_by(const struct index_reader *mark, const char *relative)
{
    CLEANUP(index_reader_done) struct index_reader first = *mark;
    return index_reader_next(&first) && strcmp(buf_text(&first.path), relative) <= 0;
}

/* The index is passed through only as far as it has been asked about. */
static void add_marks(struct skimmed *skimmed, const char *relative)
{
    while (starts_by(&skimmed->marks[skimmed->mark_count - 1], relative)) {
        struct index_reader reader = skimmed->marks[skimmed->mark_count - 1];
        for (int i = 0; i < ENTRIES_A_MARK; i++)
            if (!index_reader_skip(&reader))
                return;
        *APPEND(skimmed->marks, skimmed->mark_count) = reader;
    }
}

bool skimmed_find(struct skimmed *skimmed, const char *relative, struct tracked_file *out,
                  size_t *id_bytes)
{
    add_marks(skimmed, relative);
    size_t low = 0;
    for (size_t high = skimmed->mark_count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        *(starts_by(&skimmed->marks[middle], relative) ? &low : &high) = middle;
    }
    CLEANUP(index_reader_done) struct index_reader entry = skimmed->marks[low];
    for (int i = 0; i < ENTRIES_A_MARK && index_reader_next(&entry); i++) {
        if (entry.stage != 0 || entry.path.len == 0 || strcmp(entry.path.data, relative) != 0)
            continue;
        describe(&entry, skimmed->written_s, out);
        *id_bytes = entry.id_bytes;
        return true;
    }
    return false;
}

void skimmed_done(struct skimmed *skimmed)
{
    if (skimmed->file.data)
        munmap((char *)skimmed->file.data, skimmed->file.len);
    free(skimmed->marks);
    *skimmed = (struct skimmed){0};
}

/* The first file that does not sort before `relative`, or NULL. */
static const struct tracked_file *find_from(const struct tracked *tracked, const char *relative)
{
    size_t low = 0;
    for (size_t high = tracked->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(relative, tracked->paths.data + tracked->files[middle].path) <= 0)
            high = middle;
        else
            low = middle + 1;
    }
    return low < tracked->count ? &tracked->files[low] : NULL;
}

const struct tracked_file *tracked_find(const struct tracked *tracked, const char *relative)
{
    const struct tracked_file *file = find_from(tracked, relative);
    return file && strcmp(tracked->paths.data + file->path, relative) == 0 ? file : NULL;
}

bool tracked_has_below(const struct tracked *tracked, const char *directory)
{
    CLEANUP(string_free) char *prefix = xconcat(directory, "/");
    const struct tracked_file *file = find_from(tracked, prefix);
    return file && text_starts_with(tracked->paths.data + file->path, prefix);
}

struct span tracked_id(const struct tracked *tracked, const struct tracked_file *file)
{
    return (struct span){file->id, tracked->id_bytes};
}

static bool has_status(const struct tracked_file *file, const struct statx *status)
{
    /* Git leaves the device out too, since its number may change. */
    const uint32_t now[INDEX_STATUS_COUNT] = {
        [INDEX_CHANGED_S] = (uint32_t)status->stx_ctime.tv_sec,
        [INDEX_CHANGED_NS] = status->stx_ctime.tv_nsec,
        [INDEX_MODIFIED_S] = (uint32_t)status->stx_mtime.tv_sec,
        [INDEX_MODIFIED_NS] = status->stx_mtime.tv_nsec,
        [INDEX_DEVICE] = file->status[INDEX_DEVICE],
        [INDEX_INODE] = (uint32_t)status->stx_ino,
        [INDEX_SIZE] = (uint32_t)status->stx_size,
    };
    return memcmp(now, file->status, sizeof(now)) == 0;
}

bool tracked_looks_same(const struct tracked_file *file, const struct statx *status)
{
    return !file->is_racy && has_status(file, status);
}

/* Otherwise it may have changed again within the same tick of the clock. */
static bool is_older_than_index(const struct tracked *tracked, const struct tracked_file *file)
{
    return !file->is_racy || (file->status[INDEX_MODIFIED_S] == (uint32_t)tracked->written.tv_sec &&
                              file->status[INDEX_MODIFIED_NS] < (uint32_t)tracked->written.tv_nsec);
}

bool tracked_is_unchanged(const struct tracked *tracked, const struct tracked_file *file, int root,
                          const struct statx *status)
{
    if ((status->stx_mode & S_IFMT) != (file->mode & S_IFMT) ||
        (S_ISREG(file->mode) && (status->stx_mode ^ file->mode) & S_IXUSR))
        return false;
    return (is_older_than_index(tracked, file) && has_status(file, status)) ||
           blob_is_beneath(root, tracked->paths.data + file->path, tracked_id(tracked, file));
}

/* Git compares times in whole seconds. A missing file may come back with its directory. */
static bool may_hide_change(const struct tracked *tracked, const struct tracked_file *file,
                            int root)
{
    struct statx status;
    if (statx(root, tracked->paths.data + file->path, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS,
              &status) < 0)
        return true;
    return !file->is_gitlink &&
           (uint32_t)status.stx_mtime.tv_sec == file->status[INDEX_MODIFIED_S] &&
           (uint32_t)status.stx_size == file->status[INDEX_SIZE] &&
           !tracked_is_unchanged(tracked, file, root, &status);
}

void tracked_end_raciness(const char *admin, const char *object_format, const char *root)
{
    /* Opened first, so that an index which replaces it meanwhile keeps its own time. */
    CLEANUP(string_free) char *path = xconcat(admin, "/index");
    CLEANUP(fd_close) int index = open(path, O_RDONLY | O_CLOEXEC);
    CLEANUP(fd_close) int top = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    CLEANUP(tracked_done) struct tracked tracked = {0};
    tracked_load(admin, object_format, &tracked);
    if (index < 0 || top < 0 || tracked.is_partial || tracked.lists_directories ||
        time(NULL) <= tracked.written.tv_sec)
        return;
    bool has_racy = false;
    for (const struct tracked_file *file = tracked.files; file < tracked.files + tracked.count;
         file++) {
        if (file->is_racy && may_hide_change(&tracked, file, top))
            return;
        has_racy |= file->is_racy;
    }
    if (has_racy)
        futimens(index, NULL);
}

void tracked_done(struct tracked *tracked)
{
    buf_done(&tracked->paths);
    free(tracked->files);
    *tracked = (struct tracked){0};
}
