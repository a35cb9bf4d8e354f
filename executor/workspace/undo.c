#include "executor/workspace/undo.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sodium.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/json.h"
#include "base/path.h"
#include "executor/workspace/origins.h"
#include "git/repo/blob.h"
#include "jail/shared/mount_api.h"

struct undo {
    const struct shelved *shelved;
    const char *to;
    struct shelf *shelf;
    struct undone *done;
    json_t *touched; /* a set: each path that was put back, and the directories above it */
};

static bool stat_at(int parent, const char *name, struct statx *out)
{
    return statx(parent, name, AT_SYMLINK_NOFOLLOW, MADE_STATX, out) == 0;
}

/* Keeps and removes what is at `path`. With `only_keep`, a file stays for a rename to replace. */
static int clear_away(struct undo *undo, int parent, const char *path, bool only_keep,
                      struct error *err)
{
    struct statx file;
    const char *name = path_name(path);
    if (!stat_at(parent, name, &file))
        return 0;
    if (S_ISDIR(file.stx_mode)) {
        CLEANUP(strings_done) struct strings names = {0};
        CLEANUP(fd_close) int directory = open_without_links(parent, name);
        if (directory_list(path, &names, err) < 0)
            return -1;
        for (size_t i = 0; i < names.count; i++) {
            CLEANUP(string_free) char *below = path_join(path, names.items[i]);
            if (clear_away(undo, directory, below, false, err) < 0)
                return -1;
        }
    } else if (S_ISREG(file.stx_mode) || S_ISLNK(file.stx_mode)) {
        if (shelf_put(undo->shelf, (struct kept){KEPT_PRECIOUS, .path = path}, &file, true, err) <
            0)
            return error_wrap(err, "cannot keep %s, which is in the way", path);
        undo->done->replaced++;
        if (only_keep)
            return 0;
    }
    return unlinkat(parent, name, S_ISDIR(file.stx_mode) ? AT_REMOVEDIR : 0) < 0
               ? error_errno(err, "cannot remove %s", path)
               : 0;
}

/* Makes what is missing. Gives a descriptor, or -1. */
static int open_directory(struct undo *undo, const char *path, struct error *err)
{
    CLEANUP(fd_close) int fd = open_without_links(AT_FDCWD, path);
    if (fd_is_directory(fd))
        return TAKE_FD(fd);
    CLEANUP(string_free) char *above = path_parent(path);
    CLEANUP(fd_close) int parent = open_directory(undo, above, err);
    if (parent < 0 || clear_away(undo, parent, path, false, err) < 0)
        return -1;
    int made = mkdirat(parent, path_name(path), 0777) < 0
                   ? -1
                   : open_without_links(parent, path_name(path));
    return made < 0 ? error_errno(err, "cannot create %s", path) : made;
}

static int open_parent(struct undo *undo, const char *path, struct error *err)
{
    CLEANUP(string_free) char *above = path_parent(path);
    return open_directory(undo, above, err);
}

static bool holds_the_same(const char *kept, const char *path, const struct kept *record)
{
    struct statx file;
    char ours[16384] = {0};
    char theirs[sizeof(ours)] = {0};
    CLEANUP(fd_close) int place = open_without_links(AT_FDCWD, path);
    if (statx(place, "", AT_EMPTY_PATH, MADE_STATX, &file) < 0 || file.stx_mode != record->mode ||
        file.stx_size != record->number)
        return false;
    if (S_ISLNK(record->mode))
        return readlink(kept, ours, sizeof(ours)) > 0 &&
               readlinkat(place, "", theirs, sizeof(theirs)) > 0 && strcmp(ours, theirs) == 0;

    char self[FD_PATH_BYTES];
    CLEANUP(fd_close) int one = open(kept, O_RDONLY | O_CLOEXEC);
    CLEANUP(fd_close) int other = open(fd_path(place, self), O_RDONLY | O_CLOEXEC);
    for (ssize_t len; (len = read(one, ours, sizeof(ours))) != 0;)
        if (len < 0 || read(other, theirs, sizeof(theirs)) != len ||
            memcmp(ours, theirs, (size_t)len) != 0)
            return false;
    return true;
}

/* The copy is new, so that a build notices the change. */
static int make_copy(const char *kept, unsigned mode, int parent, const char *name)
{
    char text[PATH_MAX] = {0};
    if (S_ISLNK(mode))
        return readlink(kept, text, sizeof(text) - 1) < 0 ? -1 : symlinkat(text, parent, name);
    if (!(mode & S_IRUSR))
        chmod(kept, S_IRUSR);
    CLEANUP(fd_close) int from = open(kept, O_RDONLY | O_CLOEXEC);
    CLEANUP(fd_close)
    int to = from < 0 ? -1 : openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return to < 0 || fd_copy(from, to) < 0 ? -1 : fchmod(to, mode & 0777);
}

static void note_touched(struct undo *undo, const char *path)
{
    CLEANUP(string_free) char *way = xstrdup(path);
    for (char *slash = way + strlen(way); slash > way; slash = strrchr(way, '/')) {
        *slash = '\0';
        json_object_set_new_nocheck(undo->touched, way, json_boolean(strcmp(way, path) == 0));
    }
}

static int restore_file(struct undo *undo, const struct kept *record, const char *path,
                        struct error *err)
{
    struct stat status;
    CLEANUP(string_free) char *kept = shelved_file(undo->shelved, record);
    if (json_is_true(json_object_get(undo->touched, path)))
        return 0;
    if (lstat(kept, &status) < 0) {
        undo->done->missing++;
        return record->kind == KEPT_SPARE ? 0 : error_errno(err, "%s, kept as %s", path, kept);
    }
    note_touched(undo, path);
    if (holds_the_same(kept, path, record))
        return 0;

    CLEANUP(string_free) char *draft = xasprintf(".writ-undo-%08x", randombytes_random());
    CLEANUP(fd_close) int parent = open_parent(undo, path, err);
    if (parent < 0)
        return -1;
    int result = make_copy(kept, record->mode, parent, draft) < 0
                     ? error_errno(err, "cannot put back %s", path)
                     : clear_away(undo, parent, path, true, err);
    if (result == 0 && renameat(parent, draft, parent, path_name(path)) < 0)
        result = error_errno(err, "cannot put back %s", path);
    if (result < 0)
        unlinkat(parent, draft, 0);
    else
        strings_add(&undo->done->restored, path);
    return result;
}

static int restore_directory(struct undo *undo, const struct kept *record, const char *path,
                             struct error *err)
{
    struct statx file;
    bool existed = origins_stat(path, &file) && !json_object_get(undo->touched, path);
    if (existed)
        return 0;
    char self[FD_PATH_BYTES];
    CLEANUP(fd_close) int directory = open_directory(undo, path, err);
    if (directory < 0)
        return -1;
    chmod(fd_path(directory, self), (record->mode & 0777) | S_IRWXU);
    note_touched(undo, path);
    return 0;
}

/* Only what the run moved goes back, and only to a name that is free or holds the run's own file.
 */
static int restore_move(struct undo *undo, const struct kept *record, struct error *err)
{
    struct statx file;
    CLEANUP(string_free) char *above = path_parent(record->other);
    CLEANUP(fd_close) int from = open_without_links(AT_FDCWD, above);
    if (!stat_at(from, path_name(record->other), &file) ||
        (file.stx_ino != record->number && !json_object_get(undo->touched, record->other)))
        return 0;
    CLEANUP(fd_close) int to = open_parent(undo, record->path, err);
    if (to < 0 || clear_away(undo, to, record->path, false, err) < 0 ||
        shelf_note(
            undo->shelf,
            (struct kept){KEPT_MOVE, file.stx_mode, file.stx_ino, record->other, record->path},
            err) < 0)
        return -1;
    if (renameat(from, path_name(record->other), to, path_name(record->path)) < 0)
        return error_errno(err, "cannot move %s back to %s", record->other, record->path);
    strings_add(&undo->done->restored, record->path);

    /* What was put back below the old name has gone with it. */
    const char *path;
    json_t *is_itself;
    void *next;
    json_object_foreach_safe(undo->touched, next, path,
                             is_itself) if (path_below(record->other, path) ||
                                            path_below(record->path, path))
        json_object_del(undo->touched, path);
    note_touched(undo, record->path);
    json_object_set_new_nocheck(undo->touched, record->path, json_false());
    return 0;
}

static int restore(struct undo *undo, const struct kept *record, struct error *err)
{
    const char *relative = path_below(undo->shelved->records[0].path, record->path);
    CLEANUP(string_free)
    char *path = undo->to ? path_join(undo->to, relative ? relative : record->path + 1)
                          : xstrdup(record->path);
    switch (record->kind) {
    case KEPT_PRECIOUS:
    case KEPT_SPARE:
        return restore_file(undo, record, path, err);
    case KEPT_DIRECTORY:
        return restore_directory(undo, record, path, err);
    case KEPT_MOVE:
    case KEPT_SPARE_MOVE:
        return undo->to ? 0 : restore_move(undo, record, err);
    default:
        return 0;
    }
}

int undo_restore(const struct shelved *shelved, const char *to, struct shelf *shelf,
                 struct undone *out, struct error *err)
{
    CLEANUP(json_free) json_t *touched = json_object();
    struct undo undo = {shelved, to, shelf, out, touched};

    /* One that fails must not keep the others from coming back. */
    int result = 0;
    struct error later;
    for (size_t i = shelved->count; i-- > 0;)
        if (restore(&undo, &shelved->records[i], result == 0 ? err : &later) < 0)
            result = -1;
    strings_sort_unique(&out->restored);
    return result;
}

static bool is_lost(const struct kept *record)
{
    struct statx file;
    unsigned char id[OBJECT_ID_MAX_BYTES];
    size_t len = 0;
    if (!origins_stat(record->path, &file))
        return true;
    return sodium_hex2bin(id, sizeof(id), record->other, strlen(record->other), NULL, &len, NULL) ==
               0 &&
           len > 0 && blob_is_at(record->path, (struct span){(char *)id, len});
}

void undo_list_lost(const struct shelved *shelved, struct strings *out)
{
    for (size_t i = 0; i < shelved->count; i++)
        if (shelved->records[i].kind == KEPT_PRECIOUS && is_lost(&shelved->records[i]))
            strings_add(out, shelved_spell(shelved, shelved->records[i].path));
    strings_sort_unique(out);
}

void undone_done(struct undone *undone)
{
    strings_done(&undone->restored);
}
