#include "executor/workspace/undo/shelved.h"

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

char *shelves_directory(const char *writ_home, const char *root)
{
    CLEANUP(string_free) char *name = secret_hash_hex(span_of(root));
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

bool kept_is_move(const struct kept *record)
{
    return record->kind == KEPT_MOVE || record->kind == KEPT_SPARE_MOVE;
}

bool kept_has_file(const struct kept *record)
{
    return record->kind == KEPT_PRECIOUS || record->kind == KEPT_SPARE;
}

bool shelved_read(const char *path, struct shelved *out)
{
    struct stat status;
    struct error ignored;
    CLEANUP(shelved_done) struct shelved shelved = {.path = xstrdup(path)};
    CLEANUP(string_free) char *journal = path_join(path, SHELF_JOURNAL);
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
    CLEANUP(string_free) char *journal = path_join(shelved->path, SHELF_JOURNAL);
    CLEANUP(fd_close) int lock = open(journal, O_RDONLY | O_CLOEXEC);
    return lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) < 0;
}

bool shelved_is_undone(const struct shelved *shelved)
{
    struct error ignored;
    int64_t count = 0;
    CLEANUP(buf_done) struct buf text = {0};
    CLEANUP(string_free) char *path = path_join(shelved->path, UNDONE);
    return file_read(path, UNDONE_MAX_BYTES, &text, &ignored) == 0 &&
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
