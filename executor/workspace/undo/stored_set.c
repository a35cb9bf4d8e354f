#include "executor/workspace/undo/stored_set.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "tokens/secret.h"

#define JOURNAL_MAX_BYTES (1 << 30)
#define UNDONE "undone" /* it holds the number of records that were put back */
#define UNDONE_MAX_BYTES 64
#define NS_A_DAY (INT64_C(86400) * 1000000000)

char *undo_sets_directory(const char *writ_home, const char *root)
{
    CLEANUP(string_free) char *name = secret_hash_hex(span_of(root));
    return xasprintf("%s/" UNDO_SETS "/%.32s", writ_home, name);
}

int undo_sets_list_directories(const char *writ_home, struct strings *out, struct error *err)
{
    CLEANUP(string_free) char *all = path_join(writ_home, UNDO_SETS);
    CLEANUP(strings_done) struct strings names = {0};
    if (directory_list(all, &names, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++)
        strings_adopt(out, path_join(all, names.items[i]));
    return 0;
}

bool kept_is_move(const struct kept *record)
{
    return record->kind == KEPT_MOVE || record->kind == KEPT_SPARE_MOVE;
}

bool kept_has_file(const struct kept *record)
{
    return record->kind == KEPT_PRECIOUS || record->kind == KEPT_SPARE;
}

bool stored_set_read(const char *path, struct stored_set *out)
{
    struct stat status;
    struct error ignored;
    CLEANUP(stored_set_done) struct stored_set stored = {.path = xstrdup(path)};
    CLEANUP(string_free) char *journal = path_join(path, UNDO_SET_JOURNAL);
    if (stat(journal, &status) < 0 ||
        file_read(journal, JOURNAL_MAX_BYTES, &stored.journal, &ignored) < 0)
        return false;
    stored.changed_ns = status.st_mtime * INT64_C(1000000000) + status.st_mtim.tv_nsec;

    struct span rest = buf_span(&stored.journal);
    const char *end = rest.data + rest.len;
    for (struct span head, first, second;
         span_next(&rest, '\0', &head) && head.len > 2 && span_next(&rest, '\0', &first) &&
         span_next(&rest, '\0', &second) && second.data + second.len < end;) {
        char *number = NULL;
        unsigned mode = (unsigned)strtoul(head.data + 2, &number, 8);
        *APPEND(stored.records, stored.count) =
            (struct kept){(enum kept_kind)head.data[0], mode, strtoull(number, NULL, 10),
                          first.data, second.data};
    }
    if (stored.count == 0 || stored.records[0].kind != KEPT_ORIGIN)
        return false;
    *out = stored_set_take(&stored);
    return true;
}

static int newest_first(const void *one, const void *other)
{
    int64_t first = ((const struct stored_set *)one)->changed_ns;
    int64_t second = ((const struct stored_set *)other)->changed_ns;
    return (first < second) - (first > second);
}

void undo_sets_read(const char *directory, struct undo_sets *out)
{
    struct error ignored;
    CLEANUP(strings_done) struct strings names = {0};
    if (directory_list(directory, &names, &ignored) < 0)
        return;
    for (size_t i = 0; i < names.count; i++) {
        struct stored_set stored;
        CLEANUP(string_free) char *path = path_join(directory, names.items[i]);
        if (stored_set_read(path, &stored))
            *APPEND(out->items, out->count) = stored;
    }
    if (out->count > 1)
        qsort(out->items, out->count, sizeof(*out->items), newest_first);
}

bool stored_set_is_precious(const struct stored_set *stored)
{
    for (size_t i = 0; i < stored->count; i++)
        if (stored->records[i].kind == KEPT_PRECIOUS || stored->records[i].kind == KEPT_MOVE)
            return true;
    return false;
}

const char *stored_set_spell(const struct stored_set *stored, const char *path)
{
    const char *relative = path_below(stored->records[0].path, path);
    return relative ? relative : path;
}

char *stored_set_file(const struct stored_set *stored, const struct kept *record)
{
    return xasprintf("%s/%td", stored->path, record - stored->records);
}

bool stored_set_is_open(const struct stored_set *stored)
{
    CLEANUP(string_free) char *journal = path_join(stored->path, UNDO_SET_JOURNAL);
    CLEANUP(fd_close) int lock = open(journal, O_RDONLY | O_CLOEXEC);
    return lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) < 0;
}

bool stored_set_is_undone(const struct stored_set *stored)
{
    struct error ignored;
    int64_t count = 0;
    CLEANUP(buf_done) struct buf text = {0};
    CLEANUP(string_free) char *path = path_join(stored->path, UNDONE);
    return file_read(path, UNDONE_MAX_BYTES, &text, &ignored) == 0 &&
           text_to_number(buf_span(&text), INT64_MAX, &count) && (size_t)count == stored->count;
}

void stored_set_mark_undone(const struct stored_set *stored)
{
    struct error a_repeat_is_harmless;
    CLEANUP(string_free) char *path = path_join(stored->path, UNDONE);
    CLEANUP(string_free) char *count = xasprintf("%zu", stored->count);
    (void)!file_replace(path, span_of(count), FILE_CACHED, &a_repeat_is_harmless);
}

bool stored_set_is_expired(const struct stored_set *stored)
{
    int64_t age_days = (clock_now_ms() * 1000000 - stored->changed_ns) / NS_A_DAY;
    return age_days >= (stored_set_is_precious(stored) ? UNDO_SET_DAYS : UNDO_SET_SPARE_DAYS);
}

int64_t stored_set_bytes(const struct stored_set *stored)
{
    int64_t bytes = 0;
    for (size_t i = 0; i < stored->count; i++)
        bytes += kept_has_file(&stored->records[i]) ? (int64_t)stored->records[i].number : 0;
    return bytes;
}

struct stored_set stored_set_take(struct stored_set *stored)
{
    struct stored_set taken = *stored;
    *stored = (struct stored_set){0};
    return taken;
}

void stored_set_done(struct stored_set *stored)
{
    free(stored->path);
    buf_done(&stored->journal);
    free(stored->records);
    *stored = (struct stored_set){0};
}

void undo_sets_done(struct undo_sets *undo_sets)
{
    for (size_t i = 0; i < undo_sets->count; i++)
        stored_set_done(&undo_sets->items[i]);
    free(undo_sets->items);
    *undo_sets = (struct undo_sets){0};
}
