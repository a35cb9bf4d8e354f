#include "executor/manifest/listings.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <pthread.h>
#include <sched.h>
#include <sodium.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "policy/pattern/glob.h"

#define LISTING_MAX_BYTES (256 << 20)
#define ALIGNMENT _Alignof(struct remembered)
#define CHECKSUM_BYTES crypto_shorthash_BYTES

/* Reading fewer directories than this again is cheaper than writing the file. */
#define WORTH_SAVING 64

/* A thread checks this many directories at a time, and is started only for several such turns. */
#define CHECKS_A_TURN 64
#define CHECKS_A_THREAD 256
#define MAX_THREADS 8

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
 * The file is a checksum, each sought name with a NUL, a NUL, and then these in the order of
 * by_path. Each starts at a multiple of ALIGNMENT.
 */
struct remembered {
    struct version version;
    uint32_t path_len;
    uint32_t len;
    uint32_t entries;
    uint32_t has_sought; /* whether an entry has a sought name, or is no directory */
    char path[];         /* relative in the worktree; after its NUL comes the listing */
};

struct cached_listing {
    struct remembered *directory;
    bool is_current;
    uint32_t plain_entries; /* those that are plain trees themselves */
};

struct listings {
    char *path;
    char *root;
    int64_t began_s;
    struct strings sought; /* segments of patterns, each once */
    struct span file;      /* mapped; it is only ever replaced whole */
    struct cached_listing *items;
    size_t count;
    size_t loaded; /* the first so many lie in the file; the others are allocated */
    const struct path_rules *unsuited; /* of the present walk, until `sought` has their names */
    bool is_read;
    bool is_checked;
    atomic_size_t next_to_check;
};

static bool is_version(const struct version *version, const struct stat *status)
{
    return version->device == status->st_dev && version->inode == status->st_ino &&
           version->changed_s == status->st_ctim.tv_sec &&
           version->changed_ns == status->st_ctim.tv_nsec;
}

static const char *as_kept(const struct listings *listings, const char *path)
{
    const char *relative = path_below(listings->root, path);
    return relative && relative[0] ? relative : path;
}

/* A directory comes right before all that is below it. */
static int compare_paths(const char *one, const char *other)
{
    for (; *one && *one == *other; one++)
        other++;
    return (*one == '/' ? 1 : 2 * (unsigned char)*one) -
           (*other == '/' ? 1 : 2 * (unsigned char)*other);
}

static int by_path(const void *one, const void *other)
{
    return compare_paths(((const struct cached_listing *)one)->directory->path,
                         ((const struct cached_listing *)other)->directory->path);
}

static int against_path(const void *path, const void *item)
{
    return compare_paths(path, ((const struct cached_listing *)item)->directory->path);
}

/* It finds damage, and no command can write the file. The key is the format's name. */
static void sum(struct span file, unsigned char out[CHECKSUM_BYTES])
{
    static const unsigned char key[crypto_shorthash_KEYBYTES] = "listings 3";
    crypto_shorthash(out, (const unsigned char *)file.data + CHECKSUM_BYTES,
                     file.len - CHECKSUM_BYTES, key);
}

static bool is_whole(struct span file)
{
    unsigned char checksum[CHECKSUM_BYTES];
    if (file.len < CHECKSUM_BYTES)
        return false;
    sum(file, checksum);
    return memcmp(checksum, file.data, CHECKSUM_BYTES) == 0;
}

static size_t size_of(const struct remembered *directory)
{
    return sizeof(*directory) + directory->path_len + 1 + directory->len;
}

static struct span map_file(const char *path)
{
    struct stat status;
    CLEANUP(fd_close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    void *data = fd < 0 || fstat(fd, &status) < 0 ? MAP_FAILED
                                                  : mmap(NULL, (size_t)status.st_size, PROT_READ,
                                                         MAP_PRIVATE | MAP_POPULATE, fd, 0);
    return data == MAP_FAILED ? (struct span){0} : (struct span){data, (size_t)status.st_size};
}

struct listings *listings_load(const char *state, const char *root)
{
    struct listings *listings = xcalloc(1, sizeof(*listings));
    listings->path = path_join(state, "listings");
    listings->root = xstrdup(root);
    listings->began_s = clock_now_ms() / 1000;
    return listings;
}

static void read_file(struct listings *listings)
{
    struct span file = listings->file = map_file(listings->path);
    if (!is_whole(file))
        return;

    struct span rest = {file.data + CHECKSUM_BYTES, file.len - CHECKSUM_BYTES};
    for (struct span name; span_next(&rest, '\0', &name) && name.len > 0;)
        strings_add_span(&listings->sought, name);
    strings_sort_unique(&listings->sought);
    size_t at = roundup(file.len - rest.len, ALIGNMENT);
    while (at + sizeof(struct remembered) <= file.len) {
        struct remembered *directory = (void *)(file.data + at);
        if (size_of(directory) > file.len - at)
            break;
        APPEND(listings->items, listings->count)->directory = directory;
        at = roundup(at + size_of(directory), ALIGNMENT);
    }
    listings->loaded = listings->count;
}

static void forget_all(struct listings *listings)
{
    while (listings->count > listings->loaded)
        free(listings->items[--listings->count].directory);
    listings->count = listings->loaded = 0;
}

/* The path only leads to the directory. Its version says that it is the same one. */
static void *check_in_turns(void *context)
{
    struct listings *listings = context;
    CLEANUP(fd_close) int root = open(listings->root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    for (size_t first;
         (first = atomic_fetch_add(&listings->next_to_check, CHECKS_A_TURN)) < listings->loaded;) {
        const struct cached_listing *end =
            listings->items + MIN(first + CHECKS_A_TURN, listings->loaded);
        for (struct cached_listing *item = listings->items + first; item < end; item++) {
            struct stat status;
            item->is_current =
                fstatat(root, item->directory->path, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                is_version(&item->directory->version, &status);
        }
    }
    return NULL;
}

/* No thread is left afterwards, so the process may fork again. */
static void check_all(struct listings *listings)
{
    cpu_set_t allowed;
    int processors = sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    size_t wanted = MIN(listings->loaded / CHECKS_A_THREAD, (size_t)MIN(processors, MAX_THREADS));
    /* Left to itself, the kernel often has them take turns with us beside an idle processor. */
    pthread_attr_t elsewhere;
    pthread_attr_init(&elsewhere);
    CPU_CLR((size_t)sched_getcpu(), &allowed);
    pthread_attr_setaffinity_np(&elsewhere, sizeof(allowed), &allowed);
    pthread_t threads[MAX_THREADS];
    size_t started = 0;
    while (started + 1 < wanted &&
           pthread_create(&threads[started], &elsewhere, check_in_turns, listings) == 0)
        started++;
    pthread_attr_destroy(&elsewhere);
    check_in_turns(listings);
    while (started > 0)
        pthread_join(threads[--started], NULL);
}

static bool is_plain_tree(const struct cached_listing *item)
{
    return item->is_current && !item->directory->has_sought &&
           item->plain_entries == item->directory->entries;
}

/* For the item at `index` and those below it. Gives the index of the next one that is not. */
static size_t count_plain_entries(struct listings *listings, size_t index)
{
    struct cached_listing *item = &listings->items[index++];
    const char *path = item->directory->path;
    size_t len = item->directory->path_len;
    while (index < listings->loaded) {
        const struct cached_listing *next = &listings->items[index];
        const char *below = next->directory->path;
        if (strncmp(below, path, len) != 0 || below[len] != '/')
            break;
        index = count_plain_entries(listings, index);
        item->plain_entries += is_plain_tree(next) && !strchr(below + len + 1, '/');
    }
    return index;
}

void listings_suit(struct listings *listings, const struct path_rules *rules)
{
    listings->unsuited = rules;
}

/* On first need, since a walk with an outline may have none. */
static void prepare(struct listings *listings)
{
    const struct path_rules *rules = TAKE(listings->unsuited);
    if (!listings->is_read)
        read_file(listings);
    listings->is_read = true;
    size_t sought_before = listings->sought.count;
    path_rules_list_sought(rules, &listings->sought);
    strings_sort_unique(&listings->sought);
    if (listings->sought.count != sought_before)
        forget_all(listings);
    if (listings->is_checked || listings->loaded == 0)
        return;
    listings->is_checked = true;
    check_all(listings);
    for (size_t i = 0; i < listings->loaded;)
        i = count_plain_entries(listings, i);
}

bool listings_recall(struct listings *listings, int parent, const char *name, const char *path,
                     bool may_prune, struct buf *out)
{
    struct stat status;
    if (listings->unsuited)
        prepare(listings);
    const struct cached_listing *item =
        listings->loaded == 0 ? NULL
                              : bsearch(as_kept(listings, path), listings->items, listings->loaded,
                                        sizeof(*item), against_path);
    if (!item || !item->is_current || fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        !is_version(&item->directory->version, &status))
        return false;
    if (item->directory->len > 0 && !(may_prune && is_plain_tree(item)))
        buf_add(out, item->directory->path + item->directory->path_len + 1, item->directory->len);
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

static bool is_sought(const struct listings *listings, struct span name)
{
    for (size_t i = 0; i < listings->sought.count; i++)
        if (glob_segment_matches(span_of(listings->sought.items[i]), name))
            return true;
    return false;
}

void listings_keep(struct listings *listings, int directory, const char *path, struct span listing)
{
    /* One that changed while it was being read is too young as well. */
    struct stat status;
    if (fstat(directory, &status) < 0 || status.st_ctim.tv_sec > listings->began_s - SETTLED_S ||
        !is_trusted(directory) || listing.len > LISTING_MAX_BYTES)
        return;
    path = as_kept(listings, path);
    struct remembered head = {
        {status.st_dev, status.st_ino, status.st_ctim.tv_sec, status.st_ctim.tv_nsec},
        .path_len = (uint32_t)strlen(path)};
    CLEANUP(buf_done) struct buf bytes = {0};
    buf_extend(&bytes, sizeof(head));
    buf_add(&bytes, path, head.path_len + 1);
    for (struct span entry; span_next(&listing, '\0', &entry);) {
        bool matches = is_sought(listings, (struct span){entry.data + 1, entry.len - 1});
        if (entry.data[0] == DT_REG && !matches)
            continue;
        buf_add(&bytes, entry.data, entry.len + 1);
        head.len += (uint32_t)entry.len + 1;
        head.entries++;
        head.has_sought |= matches || entry.data[0] != DT_DIR;
    }
    memcpy(bytes.data, &head, sizeof(head));
    *APPEND(listings->items, listings->count) =
        (struct cached_listing){(void *)buf_take(&bytes), true, 0};
}

void listings_save(struct listings *listings)
{
    size_t changed = listings->count - listings->loaded;
    for (size_t i = 0; i < listings->loaded; i++)
        changed += !listings->items[i].is_current;
    if (changed < WORTH_SAVING)
        return;
    CLEANUP(buf_done) struct buf copy = {0};
    buf_add(&copy, listings->items, listings->count * sizeof(struct cached_listing));
    struct cached_listing *sorted = (void *)copy.data;
    qsort(sorted, listings->count, sizeof(*sorted), by_path);

    CLEANUP(buf_done) struct buf file = {0};
    buf_add(&file, (char[CHECKSUM_BYTES]){0}, CHECKSUM_BYTES);
    for (size_t i = 0; i < listings->sought.count; i++)
        buf_add(&file, listings->sought.items[i], strlen(listings->sought.items[i]) + 1);
    buf_add_char(&file, '\0');
    /* A walk that was done again has kept its directories twice. */
    for (const struct cached_listing *item = sorted, *last = NULL; item < sorted + listings->count;
         item++) {
        if (!item->is_current || (last && by_path(last, item) == 0))
            continue;
        buf_add(&file, (char[ALIGNMENT]){0}, roundup(file.len, ALIGNMENT) - file.len);
        buf_add(&file, item->directory, size_of(item->directory));
        last = item;
    }
    sum(buf_span(&file), (unsigned char *)file.data);
    struct error ignored;
    (void)!file_replace(listings->path, buf_span(&file), FILE_CACHED, &ignored);
}

void listings_free(struct listings **listings)
{
    struct listings *freed = TAKE(*listings);
    if (!freed)
        return;
    forget_all(freed);
    if (freed->file.data)
        munmap((void *)freed->file.data, freed->file.len);
    free(freed->path);
    free(freed->root);
    strings_done(&freed->sought);
    free(freed->items);
    free(freed);
}
