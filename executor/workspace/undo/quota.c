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

struct undo_set_usage *quota_map(const char *directory)
{
    CLEANUP(string_free) char *path = path_join(directory, UNDO_SETS_USAGE);
    CLEANUP(fd_close) int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 || (errno = posix_fallocate(fd, 0, sizeof(struct undo_set_usage))) != 0)
        return NULL;
    void *usage =
        mmap(NULL, sizeof(struct undo_set_usage), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return usage == MAP_FAILED ? NULL : usage;
}

int64_t quota_cost(const struct kept *record)
{
    return kept_has_file(record) ? (int64_t)record->number + BLOCK_BYTES : 0;
}

_Atomic int64_t *quota_account(struct undo_set_usage *usage, const struct kept *record)
{
    return record->kind == KEPT_PRECIOUS ? &usage->precious_bytes : &usage->spare_bytes;
}

/* Removes the spare files, or with `whole` the undo set. False if it is open. */
static bool purge(const struct stored_set *stored, bool whole)
{
    CLEANUP(string_free) char *journal = path_join(stored->path, UNDO_SET_JOURNAL);
    CLEANUP(fd_close) int lock = open(journal, O_RDONLY | O_CLOEXEC);
    if (flock(lock, LOCK_EX | LOCK_NB) < 0)
        return false;

    CLEANUP(string_free) char *all = path_parent(stored->path);
    struct undo_set_usage *usage = quota_map(all);
    for (size_t i = 0; i < stored->count; i++) {
        const struct kept *record = &stored->records[i];
        CLEANUP(string_free) char *file = stored_set_file(stored, record);
        if ((whole ? kept_has_file(record) : record->kind == KEPT_SPARE) && unlink(file) == 0 &&
            usage)
            *quota_account(usage, record) -= quota_cost(record);
    }
    if (usage)
        munmap(usage, sizeof(*usage));
    struct error left_for_next_time;
    if (whole)
        (void)!tree_remove(stored->path, &left_for_next_time);
    return true;
}

/*
 * Drops expired undo sets and, `for_spare`, older spare files. Then counts anew if no other undo
 * set is open, so that undo sets which were removed by hand do not count for ever.
 */
static void make_room(const struct undo_set *undo_set, bool for_spare)
{
    CLEANUP(string_free) char *all = path_parent(undo_set->path);
    CLEANUP(undo_sets_done) struct undo_sets undo_sets = {0};
    struct undo_set_usage counted = {0};
    bool is_alone = true;
    undo_sets_read(all, &undo_sets);
    for (size_t i = 0; i < undo_sets.count; i++) {
        const struct stored_set *each = &undo_sets.items[i];
        bool whole = stored_set_is_expired(each) || (for_spare && !stored_set_is_precious(each));
        if (strcmp(each->path, undo_set->path) != 0)
            is_alone &= whole || for_spare ? purge(each, whole) : !stored_set_is_open(each);
        for (size_t j = 0; j < each->count; j++) {
            struct stat status;
            CLEANUP(string_free) char *file = stored_set_file(each, &each->records[j]);
            if (lstat(file, &status) == 0)
                *quota_account(&counted, &each->records[j]) += quota_cost(&each->records[j]);
        }
    }
    if (is_alone) {
        undo_set->usage->precious_bytes = counted.precious_bytes;
        undo_set->usage->spare_bytes = counted.spare_bytes;
    }
}

/* A database that every run writes would fill any quota. Its oldest and newest copies stay. */
static void drop_middle_versions(const struct undo_set *undo_set, const char *path)
{
    CLEANUP(string_free) char *all = path_parent(undo_set->path);
    CLEANUP(undo_sets_done) struct undo_sets undo_sets = {0};
    CLEANUP(strings_done) struct strings copies = {0};
    undo_sets_read(all, &undo_sets);
    for (const struct stored_set *each = undo_sets.items; each < undo_sets.items + undo_sets.count;
         each++)
        for (size_t i = each->count; i-- > 0;) {
            CLEANUP(string_free)
            char *copy =
                each->records[i].kind == KEPT_PRECIOUS && strcmp(each->records[i].path, path) == 0
                    ? stored_set_file(each, &each->records[i])
                    : NULL;
            if (copy && access(copy, F_OK) == 0)
                strings_add(&copies, copy);
        }
    /* The older half, since the latest runs are the likeliest to be undone. */
    for (size_t i = MAX(copies.count / 2, 1); i + 1 < copies.count; i++) {
        struct stat status;
        if (lstat(copies.items[i], &status) == 0 && unlink(copies.items[i]) == 0)
            undo_set->usage->precious_bytes -= status.st_size + BLOCK_BYTES;
    }
}

bool quota_has_room(struct undo_set *undo_set, const struct kept *record)
{
    bool is_precious = record->kind == KEPT_PRECIOUS;
    int64_t room =
        (is_precious ? undo_set->limit_bytes : UNDO_SET_SPARE_BYTES) - quota_cost(record);
    if (*quota_account(undo_set->usage, record) > room && room >= 0 && !undo_set->has_made_room) {
        make_room(undo_set, !is_precious);
        undo_set->has_made_room = true;
    }
    if (is_precious && *quota_account(undo_set->usage, record) > room &&
        record->number >= LARGE_BYTES)
        drop_middle_versions(undo_set, record->path);
    return *quota_account(undo_set->usage, record) <= room;
}

bool stored_set_remove(const struct stored_set *stored)
{
    return purge(stored, true);
}

void undo_sets_remove_empty(const char *directory)
{
    struct error ignored;
    CLEANUP(strings_done) struct strings names = {0};
    CLEANUP(string_free) char *usage = path_join(directory, UNDO_SETS_USAGE);
    if (directory_list(directory, &names, &ignored) == 0 && names.count == 1)
        unlink(usage);
    rmdir(directory);
}
