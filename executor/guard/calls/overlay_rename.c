#include "executor/guard/calls/overlay_rename.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "executor/guard/calls/unlinking.h"
#include "jail/shared/mount_api.h"

#define MAX_DEPTH 100

static int move_in_steps(struct call_context *call_context, const struct system_call *call,
                         struct location *from, struct location *to);

static int find(struct call_context *call_context, const struct system_call *call, const char *path,
                struct location *out)
{
    CLEANUP(string_free) char *copy = xstrdup(path);
    location_done(out);
    struct location_request request = {AT_FDCWD, copy, .is_entry = true,
                                       .resolve = RESOLVE_NO_SYMLINKS};
    int result = location_find(&call_context->view, call, request, out);
    places_find(&call_context->places, &call_context->view, out);
    return result;
}

static struct timespec time_of(struct statx_timestamp time)
{
    return (struct timespec){time.tv_sec, time.tv_nsec};
}

/* By descriptor, so that it is the file that has just been made. */
static int give_attributes(const struct location *from, int made)
{
    struct timespec times[] = {time_of(from->status.stx_atime), time_of(from->status.stx_mtime)};
    return fchmod(made, from->status.stx_mode & 0777) < 0 ? -1 : futimens(made, times);
}

static int move_entry(struct call_context *call_context, const struct system_call *call,
                      const char *from, const char *to)
{
    CLEANUP(location_done) struct location old = LOCATION_INIT;
    CLEANUP(location_done) struct location new = LOCATION_INIT;
    size_t place_count = call_context->places.count;
    int result = find(call_context, call, from, &old);
    result = result ? result : find(call_context, call, to, &new);
    if (result != 0 || call_context->places.count != place_count)
        return result ? result : CALL_AGAIN;
    /* The kernel gives no directory a new parent that may not be written. */
    if (old.exists && S_ISDIR(old.status.stx_mode) && !(old.status.stx_mode & S_IWUSR))
        return move_in_steps(call_context, call, &old, &new);
    return overlay_rename(call_context, call, &old, &new, RENAME_NOREPLACE);
}

static int move_entries(struct call_context *call_context, const struct system_call *call,
                        const struct location *from, const struct location *to)
{
    CLEANUP(strings_done) struct strings names = {0};
    if (!location_list(from, &names))
        return EXDEV;
    for (size_t i = 0; i < names.count; i++) {
        CLEANUP(string_free) char *old = path_join(from->path, names.items[i]);
        CLEANUP(string_free) char *new = path_join(to->path, names.items[i]);
        int result = move_entry(call_context, call, old, new);
        result = result == CALL_AGAIN ? move_entry(call_context, call, old, new) : result;
        if (result != 0 && result != CALL_DONE)
            return result;
    }
    return 0;
}

/* Renaming a directory takes no right to those below it, but emptying them does. */
static int set_mode(struct call_context *call_context, const struct system_call *call,
                    struct location *location, mode_t mode)
{
    char self[FD_PATH_BYTES];
    CLEANUP(fd_close) int directory = location_open(location);
    struct file_change change = {CHANGE_ATTRIBUTES, call, location, .mode = S_IFDIR | mode};
    int result = fd_is_directory(directory) ? call_context_permit(call_context, &change) : ENOTDIR;
    return result ? result
                  : call_context_conclude(call_context, &change,
                                          chmod(fd_path(directory, self), mode), -1);
}

static int move_directory(struct call_context *call_context, const struct system_call *call,
                          struct location *from, struct location *to)
{
    mode_t mode = from->status.stx_mode & 0777;
    mode_t open_mode = mode | S_IRWXU;
    struct file_change change = {CHANGE_CREATE, call, to, .mode = S_IFDIR | open_mode};
    int result = call_context_permit(call_context, &change);
    if (result == 0) {
        umask(0);
        result = call_context_conclude(call_context, &change,
                                       mkdirat(to->parent, to->name, open_mode), -1);
    }
    result = result == CALL_DONE ? 0 : result;
    result = result || mode == open_mode ? result : set_mode(call_context, call, from, open_mode);
    result = result ? result : move_entries(call_context, call, from, to);
    if (result == 0 && mode != open_mode && find(call_context, call, to->path, to) == 0)
        result = set_mode(call_context, call, to, mode);
    /* The entries' look-ups may have moved the places. */
    result = result ? result : find(call_context, call, from->path, from);
    return result ? result : unlinking_remove(call_context, call, AT_REMOVEDIR, from);
}

static int copy_link(struct call_context *call_context, const struct system_call *call, int link,
                     struct location *to)
{
    char text[PATH_MAX] = {0};
    if (readlinkat(link, "", text, sizeof(text) - 1) < 0)
        return errno;
    struct file_change change = {CHANGE_CREATE, call, to, .mode = S_IFLNK, .text = text};
    int result = call_context_permit(call_context, &change);
    return result ? result
                  : call_context_conclude(call_context, &change,
                                          symlinkat(text, to->parent, to->name), -1);
}

static int copy_file(struct call_context *call_context, const struct system_call *call,
                     const struct location *from, int file, struct location *to)
{
    char self[FD_PATH_BYTES];
    CLEANUP(fd_close) int source = open(fd_path(file, self), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct file_change change = {CHANGE_CREATE, call, to, .mode = from->status.stx_mode};
    int result = source < 0 ? EXDEV : call_context_permit(call_context, &change);
    if (result != 0 && result != CALL_DONE)
        return result;
    /* In the private layer it has been made already. */
    int flags = O_WRONLY | O_NOFOLLOW | O_CLOEXEC | (result == 0 ? O_CREAT | O_EXCL : 0);
    CLEANUP(fd_close) int made = openat(to->parent, to->name, flags, 0600);
    result =
        result == 0 ? call_context_conclude(call_context, &change, made, made) : call_result(made);
    return result ? result
                  : call_result(fd_copy(source, made) < 0 ? -1 : give_attributes(from, made));
}

/* Leave to remove it comes first, since what may not be read may not be removed. */
static int move_file(struct call_context *call_context, const struct system_call *call,
                     struct location *from, struct location *to)
{
    struct stat status;
    CLEANUP(fd_close) int file = location_open(from);
    if (fstat(file, &status) < 0 || status.st_ino != from->status.stx_ino ||
        !(S_ISREG(status.st_mode) || S_ISLNK(status.st_mode)) || location_is_mount(from))
        return EXDEV;
    struct file_change removal = {CHANGE_REMOVE, call, .location = from};
    int result = call_context_permit(call_context, &removal);
    if (result == 0)
        result = S_ISLNK(status.st_mode) ? copy_link(call_context, call, file, to)
                                         : copy_file(call_context, call, from, file, to);
    return result ? result
                  : call_context_conclude(call_context, &removal,
                                          unlinkat(from->parent, from->name, 0), -1);
}

/* Looked at first, so that a move that cannot be finished is not begun. */
static bool can_be_copied(int parent, const char *name, unsigned depth)
{
    struct error ignored;
    struct stat status;
    char self[FD_PATH_BYTES];
    CLEANUP(strings_done) struct strings names = {0};
    CLEANUP(fd_close) int file = open_without_links(parent, name);
    if (fstat(file, &status) < 0 || depth > MAX_DEPTH)
        return false;
    if (!S_ISDIR(status.st_mode))
        return S_ISLNK(status.st_mode) || (S_ISREG(status.st_mode) && status.st_mode & S_IRUSR);
    bool can = directory_list(fd_path(file, self), &names, &ignored) == 0;
    for (size_t i = 0; i < names.count && can; i++)
        can = can_be_copied(file, names.items[i], depth + 1);
    return can;
}

static int move_in_steps(struct call_context *call_context, const struct system_call *call,
                         struct location *from, struct location *to)
{
    bool is_directory = S_ISDIR(from->status.stx_mode);
    if (path_below(from->path, to->path))
        return strcmp(from->path, to->path) == 0 ? 0 : EINVAL;
    if (path_below(to->path, from->path))
        return ENOTEMPTY;
    if (!can_be_copied(from->parent, from->name, 0))
        return EXDEV;
    if (to->exists) {
        int result = unlinking_remove(call_context, call, is_directory ? AT_REMOVEDIR : 0, to);
        result =
            result == 0 || result == CALL_DONE ? find(call_context, call, to->path, to) : result;
        if (result != 0)
            return result;
    }
    return (is_directory ? move_directory : move_file)(call_context, call, from, to);
}

int overlay_rename(struct call_context *call_context, const struct system_call *call,
                   struct location *from, struct location *to, unsigned flags)
{
    enum place_kind old = from->place->kind;
    enum place_kind new = to->place->kind;
    struct file_change change = {.call = call, to, from, from->status.stx_mode};
    int result = unlinking_rename(call_context, &change, flags);
    bool meets_overlay = ((old == PLACE_OVERLAY || new == PLACE_OVERLAY) && old >= PLACE_LAYER &&
                          new >= PLACE_LAYER) ||
                         (old == PLACE_CACHE && new == PLACE_CACHE);
    return result == EXDEV && meets_overlay && !(flags & RENAME_EXCHANGE)
               ? move_in_steps(call_context, call, from, to)
               : result;
}
