#include "executor/workspace/undo/undo.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/map.h"
#include "base/path.h"
#include "executor/workspace/layer/private_layer.h"
#include "executor/workspace/origins/origins.h"
#include "git/private/state.h"
#include "git/repo/blob.h"
#include "jail/shared/mount_api.h"

#define MOVES_FOLLOWED 1000

struct undo {
    const struct stored_set *stored;
    struct undo_set *undo_set;
    struct undone *done;
    struct strings firsts; /* for each record, what its path was before the run moved anything */
    struct map *settled;   /* the files that have been put back */
};

static bool stat_at(int parent, const char *name, struct statx *out)
{
    return statx(parent, name, AT_SYMLINK_NOFOLLOW, MADE_STATX, out) == 0;
}

/* `moved` maps the present path of each thing that was moved to its first. */
static char *first_path(const struct map *moved, const char *path)
{
    CLEANUP(string_free) char *way = xstrdup(path);
    for (char *end = way + strlen(way); end && end > way; end = strrchr(way, '/')) {
        *end = '\0';
        const char *first = map_text(moved, way);
        if (first)
            return xconcat(first, path + (end - way));
    }
    return xstrdup(path);
}

static void follow_move(struct map *moved, const struct kept *move, const char *first)
{
    map_remove(moved, move->path);
    map_set_text(moved, move->other, first);
    CLEANUP(strings_done) struct strings paths = {0};
    if (S_ISDIR(move->mode))
        map_keys(moved, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        const char *below = path_below(move->path, paths.items[i]);
        if (!below)
            continue;
        CLEANUP(string_free) char *now = path_join(move->other, below);
        CLEANUP(string_free) char *origin = xstrdup(map_text(moved, paths.items[i]));
        map_remove(moved, paths.items[i]);
        map_set_text(moved, now, origin);
    }
}

void undo_list_first_paths(const struct stored_set *stored, struct strings *out)
{
    CLEANUP(map_done) struct map moved = {0};
    for (size_t i = 0; i < stored->count; i++) {
        const struct kept *record = &stored->records[i];
        char *first = first_path(&moved, record->path);
        strings_adopt(out, first);
        if (kept_is_move(record))
            follow_move(&moved, record, first);
        else
            map_remove(&moved, record->path);
    }
}

/* Keeps and removes what is at `path`. */
static int clear_away(struct undo *undo, int parent, const char *path, struct error *err)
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
            if (clear_away(undo, directory, below, err) < 0)
                return -1;
        }
        if (undo_set_note(undo->undo_set,
                          (struct kept){KEPT_DIRECTORY, file.stx_mode, .path = path}, err) < 0)
            return -1;
    } else if (S_ISREG(file.stx_mode) || S_ISLNK(file.stx_mode)) {
        struct kept record = {KEPT_PRECIOUS, .path = path};
        if (undo_set_put(undo->undo_set, record, &file, true, err) < 0)
            return error_wrap(err, "cannot keep %s, which is in the way", path);
        strings_add(&undo->done->replaced, path);
    }
    return unlinkat(parent, name, S_ISDIR(file.stx_mode) ? AT_REMOVEDIR : 0) < 0
               ? error_errno(err, "cannot remove %s", path)
               : 0;
}

/* Makes what is missing, but outside the root replaces nothing. Gives a descriptor, or -1. */
static int open_directory(struct undo *undo, const char *path, struct error *err)
{
    CLEANUP(fd_close) int fd = open_without_links(AT_FDCWD, path);
    if (fd_is_directory(fd))
        return TAKE_FD(fd);
    CLEANUP(string_free) char *above = path_parent(path);
    if (strcmp(above, path) == 0)
        return error_errno(err, "cannot open %s", path);
    CLEANUP(fd_close) int parent = open_directory(undo, above, err);
    if (parent < 0 ||
        (path_below(undo->undo_set->root, above) && clear_away(undo, parent, path, err) < 0))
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

static int put_link(struct undo *undo, const char *kept, int parent, const char *path,
                    struct error *err)
{
    char text[PATH_MAX] = {0};
    if (readlink(kept, text, sizeof(text) - 1) < 0)
        return error_errno(err, "cannot read %s", kept);
    if (clear_away(undo, parent, path, err) < 0)
        return -1;
    return symlinkat(text, parent, path_name(path)) < 0 ? error_errno(err, "cannot link it") : 0;
}

/*
 * The copy is new, so that a build notices the change. Where the file system allows, it has no
 * name until it is whole, so that no half of a file is left and no secret gets a second name.
 */
static int put_file(struct undo *undo, const char *kept, unsigned mode, int parent,
                    const char *path, struct error *err)
{
    char self[FD_PATH_BYTES];
    const char *name = path_name(path);
    if (!(mode & S_IRUSR))
        chmod(kept, S_IRUSR);
    CLEANUP(fd_close) int from = open(kept, O_RDONLY | O_CLOEXEC);
    if (from < 0)
        return error_errno(err, "cannot read %s", kept);
    CLEANUP(fd_close) int to = openat(parent, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    bool is_nameless = to >= 0;
    if (!is_nameless) {
        if (clear_away(undo, parent, path, err) < 0)
            return -1;
        to = openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    }
    if (to < 0 || fd_copy(from, to) < 0 || fchmod(to, mode & 0777) < 0)
        return error_errno(err, "cannot write it");
    if (!is_nameless)
        return 0;
    if (clear_away(undo, parent, path, err) < 0)
        return -1;
    return linkat(AT_FDCWD, fd_path(to, self), parent, name, AT_SYMLINK_FOLLOW) < 0
               ? error_errno(err, "cannot link it")
               : 0;
}

static int restore_file(struct undo *undo, const struct kept *record, const char *path,
                        struct error *err)
{
    struct stat status;
    CLEANUP(string_free) char *kept = stored_set_file(undo->stored, record);
    if (map_find(undo->settled, path))
        return 0;
    if (lstat(kept, &status) < 0) {
        undo->done->missing += record->kind == KEPT_SPARE;
        return record->kind == KEPT_SPARE ? 0
               : errno == ENOENT
                   ? error_set(err, ERR_NOT_FOUND,
                               "this version gave way to a later one when the quota was full")
                   : error_errno(err, "cannot read %s", kept);
    }
    map_add(undo->settled, path);
    if (holds_the_same(kept, path, record))
        return 0;
    CLEANUP(fd_close) int parent = open_parent(undo, path, err);
    if (parent < 0 ||
        (S_ISLNK(record->mode) ? put_link(undo, kept, parent, path, err)
                               : put_file(undo, kept, record->mode, parent, path, err)) < 0)
        return -1;
    strings_add(&undo->done->restored, path);
    return 0;
}

/* Whatever has its name stays, unless a file below it comes back. Its owner can always write. */
static int restore_directory(struct undo *undo, const struct kept *record, const char *path,
                             struct error *err)
{
    struct statx file;
    if (origins_stat(path, &file))
        return 0;
    CLEANUP(fd_close) int directory = open_directory(undo, path, err);
    if (directory < 0)
        return -1;
    char self[FD_PATH_BYTES];
    if (chmod(fd_path(directory, self), (record->mode & 03777) | S_IRWXU) < 0)
        return error_errno(err, "cannot set its mode");
    undo->done->directories++;
    return 0;
}

/* What the private layer has in a directory, such as a repository's .git, goes with it. */
static void move_in_layer(const struct undo_set *undo_set, const char *from, const char *to)
{
    CLEANUP(string_free) char *state = state_find(undo_set->writ_home, undo_set->root);
    CLEANUP(private_layer_done) struct private_layer layer = {state, .root = undo_set->root};
    if (!state || !path_below(undo_set->root, to))
        return;
    private_layer_read(&layer);
    private_layer_move(&layer, from, to);
}

/* Only the very thing that the run moved goes back. */
static int restore_move(struct undo *undo, const struct kept *record, const char *first,
                        struct error *err)
{
    struct statx file;
    CLEANUP(string_free) char *above = path_parent(record->other);
    CLEANUP(fd_close) int from = open_without_links(AT_FDCWD, above);
    if (!stat_at(from, path_name(record->other), &file) || file.stx_ino != record->number ||
        ((file.stx_mode ^ record->mode) & S_IFMT))
        return 0;

    /* A directory that is gone cannot carry it the rest of the way. */
    CLEANUP(string_free) char *former = path_parent(record->path);
    CLEANUP(fd_close) int carrier = open_without_links(AT_FDCWD, former);
    const char *path = fd_is_directory(carrier) ? record->path : first;
    if (path_below(path, record->other) || path_below(record->other, path))
        return 0;
    struct kept back = {KEPT_MOVE, file.stx_mode, file.stx_ino, record->other, path};
    CLEANUP(fd_close) int to = open_parent(undo, path, err);
    if (to < 0 || clear_away(undo, to, path, err) < 0 ||
        undo_set_note(undo->undo_set, back, err) < 0)
        return -1;
    if (renameat(from, path_name(record->other), to, path_name(path)) < 0)
        return error_errno(err, "cannot move %s", record->other);
    if (S_ISDIR(file.stx_mode))
        move_in_layer(undo->undo_set, record->other, path);
    strings_add(&undo->done->restored, first);
    return 0;
}

/* Moves go back first, so that everything else can go straight to its first path. */
enum pass { PASS_MOVES, PASS_DIRECTORIES, PASS_PRECIOUS, PASS_SPARE, PASS_COUNT };

static enum pass pass_of(const struct kept *record)
{
    return kept_is_move(record)             ? PASS_MOVES
           : record->kind == KEPT_DIRECTORY ? PASS_DIRECTORIES
           : record->kind == KEPT_PRECIOUS  ? PASS_PRECIOUS
           : record->kind == KEPT_SPARE     ? PASS_SPARE
                                            : PASS_COUNT;
}

static int restore(struct undo *undo, size_t index, const char *to, struct error *err)
{
    const struct kept *record = &undo->stored->records[index];
    const char *first = undo->firsts.items[index];
    const char *relative = path_below(undo->stored->records[0].path, first);
    CLEANUP(string_free)
    char *path = to ? path_join(to, relative ? relative : first + 1) : xstrdup(first);
    int result = 0;
    if (kept_is_move(record) && to)
        undo->done->left_moved++;
    else if (kept_is_move(record))
        result = restore_move(undo, record, path, err);
    else if (record->kind == KEPT_DIRECTORY)
        result = restore_directory(undo, record, path, err);
    else
        result = restore_file(undo, record, path, err);
    return result < 0 ? error_wrap(err, "cannot put back %s", path) : 0;
}

int undo_restore(const struct stored_set *stored, const char *to, struct undo_set *undo_set,
                 struct undone *out, struct error *err)
{
    CLEANUP(map_done) struct map settled = {0};
    struct undo undo = {stored, undo_set, out, .settled = &settled};
    undo_list_first_paths(stored, &undo.firsts);

    /* One that fails must not keep the others from coming back. */
    struct error later;
    for (enum pass pass = 0; pass < PASS_COUNT; pass++)
        for (size_t i = stored->count; i-- > 0;)
            if (pass_of(&stored->records[i]) == pass &&
                restore(&undo, i, to, out->failed == 0 ? err : &later) < 0)
                out->failed++;
    strings_done(&undo.firsts);
    strings_sort_unique(&out->restored);
    strings_sort_unique(&out->replaced);
    return out->failed ? -1 : 0;
}

/* Whether there is a file at `path`, and it is neither emptied nor as git has it. */
static bool stands_at(const char *path, const struct kept *record)
{
    struct statx file;
    unsigned char id[OBJECT_ID_MAX_BYTES];
    size_t len = 0;
    if (!origins_stat(path, &file) || (file.stx_size == 0 && record->number > 0))
        return false;
    return sodium_hex2bin(id, sizeof(id), record->other, strlen(record->other), NULL, &len, NULL) !=
               0 ||
           len == 0 || !blob_is_at(path, (struct span){(char *)id, len});
}

/* Where the moves from the index `first` on have taken the path. */
static char *last_path(const struct kept *const *moves, size_t first, size_t count,
                       const char *path)
{
    char *now = xstrdup(path);
    for (size_t i = first; i < count; i++) {
        const char *below = path_below(moves[i]->path, now);
        if (!below)
            continue;
        char *moved = below[0] ? path_join(moves[i]->other, below) : xstrdup(moves[i]->other);
        free(now);
        now = moved;
    }
    return now;
}

static void add_lost(const struct stored_set *stored, const struct kept *record, const char *first,
                     struct refs *out)
{
    CLEANUP(string_free) char *kept = stored_set_file(stored, record);
    CLEANUP(string_free) char *layered = private_layer_path_of_label(record->path, kept);
    refs_add(out, layered ? layered : stored_set_spell(stored, first), kept);
}

void undo_list_lost(const struct stored_set *stored, struct refs *out)
{
    CLEANUP(strings_done) struct strings firsts = {0};
    const struct kept **later_moves = xcalloc(stored->count, sizeof(const struct kept *));
    size_t next = stored->count;
    undo_list_first_paths(stored, &firsts);
    for (size_t i = stored->count; i-- > 0;) {
        const struct kept *record = &stored->records[i];
        if (kept_is_move(record))
            later_moves[--next] = record;
        if (record->kind != KEPT_PRECIOUS || stands_at(firsts.items[i], record))
            continue;
        /* The search is bounded, and errs towards telling. */
        CLEANUP(string_free)
        char *last =
            last_path(later_moves, next, MIN(stored->count, next + MOVES_FOLLOWED), record->path);
        if (!stands_at(last, record))
            add_lost(stored, record, firsts.items[i], out);
    }
    free(later_moves);
}

void undone_done(struct undone *undone)
{
    strings_done(&undone->restored);
    strings_done(&undone->replaced);
}
