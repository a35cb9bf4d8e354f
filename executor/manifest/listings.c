#include "executor/manifest/listings.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "policy/pattern/glob.h"

#define FILE_MAX_BYTES (256 << 20)
#define CHECKSUM_BYTES crypto_generichash_BYTES_MIN

/* Reading fewer directories than this again is cheaper than writing the file. */
#define WORTH_SAVING 64

/* A second change within one tick of a file system's clock leaves the same time. */
#define SETTLED_S 2

/* Where each change to a directory moves its ctime, which no command can set. */
static const uint32_t trusted_file_systems[] = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, TMPFS_MAGIC,
                                                BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC};

struct version {
    uint64_t device;
    uint64_t inode;
    int64_t changed_s;
    int64_t changed_ns;
};

/*
 * The file is a checksum, each sought name with a NUL, a NUL, and then these, each with its bytes.
 */
struct head {
    struct version version;
    uint64_t len;
};

struct item {
    struct head head;
    size_t offset; /* in `bytes` */
    bool in_use;
};

struct listings {
    char *path;
    int64_t began_s;
    struct strings sought; /* segments of patterns, each once */
    struct buf bytes;
    struct item *items;
    size_t count;
    size_t loaded; /* the first so many are sorted */
};

static struct version version_of(const struct stat *status)
{
    return (struct version){status->st_dev, status->st_ino, status->st_ctim.tv_sec,
                            status->st_ctim.tv_nsec};
}

static int by_version(const void *one, const void *other)
{
    return memcmp(one, other, sizeof(struct version));
}

static void sum(const struct buf *file, unsigned char out[CHECKSUM_BYTES])
{
    crypto_generichash(out, CHECKSUM_BYTES, (const unsigned char *)file->data + CHECKSUM_BYTES,
                       file->len - CHECKSUM_BYTES, NULL, 0);
}

static bool is_whole(const struct buf *file)
{
    unsigned char checksum[CHECKSUM_BYTES];
    if (file->len < CHECKSUM_BYTES)
        return false;
    sum(file, checksum);
    return memcmp(checksum, file->data, CHECKSUM_BYTES) == 0;
}

struct listings *listings_load(const char *state)
{
    struct listings *listings = xcalloc(1, sizeof(*listings));
    listings->path = path_join(state, "listings");
    listings->began_s = clock_now_ms() / 1000;
    struct buf *file = &listings->bytes;
    struct error ignored;
    if (file_read(listings->path, FILE_MAX_BYTES, file, &ignored) < 0 || !is_whole(file))
        return listings;

    struct span rest = {file->data + CHECKSUM_BYTES, file->len - CHECKSUM_BYTES};
    for (struct span name; span_next(&rest, '\0', &name) && name.len > 0;)
        strings_add_span(&listings->sought, name);
    strings_sort_unique(&listings->sought);
    for (size_t at = file->len - rest.len; file->len - at >= sizeof(struct head);) {
        struct item item = {.offset = at + sizeof(struct head)};
        memcpy(&item.head, file->data + at, sizeof(struct head));
        if (item.head.len > file->len - item.offset)
            break;
        *APPEND(listings->items, listings->count) = item;
        at = item.offset + item.head.len;
    }
    listings->loaded = listings->count;
    return listings;
}

void listings_suit(struct listings *listings, const struct path_rules *rules)
{
    size_t sought_before = listings->sought.count;
    for (size_t i = 0; i < rules->count; i++) {
        struct span rest = span_of(rules->items[i].pattern);
        bool floats = false;
        for (struct span segment; span_next(&rest, '/', &segment);) {
            bool anything = span_equals(segment, "**");
            if (floats && !anything && segment.len > 0)
                strings_add_span(&listings->sought, segment);
            floats = anything;
        }
    }
    strings_sort_unique(&listings->sought);
    if (listings->sought.count != sought_before)
        listings->count = listings->loaded = 0;
}

bool listings_recall(struct listings *listings, int parent, const char *name, struct buf *out)
{
    struct stat status;
    if (listings->loaded == 0 || fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    struct version version = version_of(&status);
    struct item *item =
        bsearch(&version, listings->items, listings->loaded, sizeof(*item), by_version);
    if (!item)
        return false;
    item->in_use = true;
    if (item->head.len > 0)
        buf_add(out, listings->bytes.data + item->offset, item->head.len);
    return true;
}

static bool is_trusted(int directory)
{
    struct statfs system;
    if (fstatfs(directory, &system) < 0)
        return false;
    for (size_t i = 0; i < COUNT(trusted_file_systems); i++)
        if ((uint32_t)system.f_type == trusted_file_systems[i])
            return true;
    return false;
}

static bool may_matter(const struct listings *listings, struct span entry)
{
    bool matters = entry.data[0] != DT_REG;
    struct span name = {entry.data + 1, entry.len - 1};
    for (size_t i = 0; i < listings->sought.count && !matters; i++)
        matters = glob_segment_matches(span_of(listings->sought.items[i]), name);
    return matters;
}

void listings_keep(struct listings *listings, int directory, struct span listing)
{
    /* One that changed while it was being read is too young as well. */
    struct stat status;
    if (fstat(directory, &status) < 0 || status.st_ctim.tv_sec > listings->began_s - SETTLED_S ||
        !is_trusted(directory))
        return;
    size_t offset = listings->bytes.len;
    for (struct span entry; span_next(&listing, '\0', &entry);)
        if (may_matter(listings, entry))
            buf_add(&listings->bytes, entry.data, entry.len + 1);
    *APPEND(listings->items, listings->count) =
        (struct item){{version_of(&status), listings->bytes.len - offset}, offset, true};
}

void listings_save(struct listings *listings)
{
    if (listings->count - listings->loaded < WORTH_SAVING)
        return;
    qsort(listings->items, listings->count, sizeof(struct item), by_version);
    listings->loaded = listings->count;

    CLEANUP(buf_done) struct buf file = {0};
    buf_add(&file, (char[CHECKSUM_BYTES]){0}, CHECKSUM_BYTES);
    for (size_t i = 0; i < listings->sought.count; i++)
        buf_add(&file, listings->sought.items[i], strlen(listings->sought.items[i]) + 1);
    buf_add_char(&file, '\0');
    for (const struct item *item = listings->items; item < listings->items + listings->count;
         item++) {
        if (!item->in_use)
            continue;
        buf_add(&file, &item->head, sizeof(item->head));
        buf_add(&file, buf_text(&listings->bytes) + item->offset, item->head.len);
    }
    sum(&file, (unsigned char *)file.data);
    struct error ignored;
    (void)!file_replace(listings->path, buf_span(&file), FILE_CACHED, &ignored);
}

void listings_free(struct listings **listings)
{
    if (!*listings)
        return;
    free((*listings)->path);
    strings_done(&(*listings)->sought);
    buf_done(&(*listings)->bytes);
    free((*listings)->items);
    free(TAKE(*listings));
}
