#include "executor/workspace/undo/quota.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"

#define LARGE_BYTES (1 << 20)
#define BLOCK_BYTES 4096

struct shelf_usage *quota_map(const char *directory)
{
    CLEANUP(string_free) char *path = path_join(directory, SHELVES_USAGE);
    CLEANUP(fd_close) int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 || (errno = posix_fallocate(fd, 0, sizeof(struct shelf_usage))) != 0)
        return NULL;
    void *usage = mmap(NULL, sizeof(struct shelf_usage), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return usage == MAP_FAILED ? NULL : usage;
}

int64_t quota_cost(const struct kept *record)
{
    return kept_has_file(record) ? (int64_t)record->number + BLOCK_BYTES : 0;
}

_Atomic int64_t *quota_account(struct shelf_usage *usage, const struct kept *record)
{
    return record->kind == KEPT_PRECIOUS ? &usage->precious_bytes : &usage->spare_bytes;
}

/* Removes the spare files, or with `whole` the shelf. False if it is open. */
static bool purge(const struct shelved *shelved, bool whole)
{
    CLEANUP(string_free) char *journal = path_join(shelved->path, SHELF_JOURNAL);
    CLEANUP(fd_close) int lock = open(journal, O_RDONLY | O_CLOEXEC);
    if (flock(lock, LOCK_EX | LOCK_NB) < 0)
        return false;

    CLEANUP(string_free) char *all = path_parent(shelved->path);
    struct shelf_usage *usage = quota_map(all);
    for (size_t i = 0; i < shelved->count; i++) {
        const struct kept *record = &shelved->records[i];
        CLEANUP(string_free) char *file = shelved_file(shelved, record);
        if ((whole ? kept_has_file(record) : record->kind == KEPT_SPARE) && unlink(file) == 0 &&
            usage)
            *quota_account(usage, record) -= quota_cost(record);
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
                *quota_account(&counted, &each->records[j]) += quota_cost(&each->records[j]);
        }
    }
    if (is_alone) {
        shelf->usage->precious_bytes = counted.precious_bytes;
        shelf->usage->spare_bytes = counted.spare_bytes;
    }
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

bool quota_has_room(struct shelf *shelf, const struct kept *record)
{
    bool is_precious = record->kind == KEPT_PRECIOUS;
    int64_t room = (is_precious ? shelf->limit_bytes : SHELF_SPARE_BYTES) - quota_cost(record);
    if (*quota_account(shelf->usage, record) > room && room >= 0 && !shelf->has_made_room) {
        make_room(shelf, !is_precious);
        shelf->has_made_room = true;
    }
    if (is_precious && *quota_account(shelf->usage, record) > room && record->number >= LARGE_BYTES)
        drop_middle_versions(shelf, record->path);
    return *quota_account(shelf->usage, record) <= room;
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
