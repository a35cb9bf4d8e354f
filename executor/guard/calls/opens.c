#include "executor/guard/calls/opens.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"

static bool writes(int flags)
{
    return (flags & O_ACCMODE) != O_RDONLY || flags & O_TRUNC;
}

static int give(const struct call *call, int flags, int fd, unsigned mode, bool is_watched)
{
    /* A file that is open for writing cannot be executed. */
    return call_give(call, fd, flags & O_CLOEXEC, is_watched || (writes(flags) && mode & 0111));
}

/* Waits neither for the other end of a FIFO nor for a lease. */
static int open_again(int file, int flags)
{
    char self[FD_PATH_BYTES];
    flags &= ~(O_CREAT | O_EXCL | O_NOFOLLOW | O_TRUNC);
    CLEANUP(fd_close) int fd = open(fd_path(file, self), flags | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    return fd < 0 || (!(flags & O_NONBLOCK) && fcntl(fd, F_SETFL, flags) < 0) ? -1 : TAKE_FD(fd);
}

int opens_reopen(const struct call *call, const struct operation *operation, int file)
{
    struct stat status;
    char self[FD_PATH_BYTES];
    int flags = operation->flags & ~(O_CREAT | O_EXCL | O_NOFOLLOW);
    if (fstat(file, &status) < 0)
        return errno;
    bool may_wait = S_ISFIFO(status.st_mode) && !(flags & O_NONBLOCK) && !(flags & O_RDWR);
    int aside = may_wait ? call_step_aside(call) : 0;
    if (aside != 0)
        return aside;
    return give(call, flags, open(fd_path(file, self), flags | O_NOCTTY | O_CLOEXEC),
                status.st_mode, false);
}

static int look(struct scene *scene, const struct call *call, const struct operation *operation)
{
    const struct overseer *overseer = scene->overseer;
    bool is_open = operation->kind == OPERATION_OPEN;
    bool is_overseen = overseer && (is_open ? overseer->hears_reads : overseer->hears_looks);
    if (!is_overseen && !(is_open && scene->on_read))
        return CALL_TO_KERNEL;

    CLEANUP(spot_done) struct spot spot = SPOT_INIT;
    struct spot_request request = {operation->directories[0], operation->paths[0],
                                   !(operation->flags & O_NOFOLLOW), true,
                                   .resolve = operation->resolve};
    int error = spot_find(&scene->view, call, request, &spot);
    error = error || spot.exists ? error : ENOENT;
    spot.place = places_at(&scene->places, spot.path);
    int result = is_overseen ? overseer->look(overseer->context, call, operation, &spot, error)
                             : CALL_TO_KERNEL;
    if (result != CALL_TO_KERNEL || !is_open || !scene->on_read)
        return result;
    return scene->on_read(scene->context, call, operation, &spot, error);
}

/* As by /dev/stdout: whoever has a file open gains nothing by opening it so once more. */
static int open_own(struct scene *scene, const struct call *call, const struct operation *operation,
                    struct spot *spot)
{
    CLEANUP(fd_close) int theirs = spot->descriptor < 0 ? -1 : call_take(call, spot->descriptor);
    int mode = fcntl(theirs, F_GETFL) & (O_ACCMODE | O_PATH);
    struct stat status;
    if (fstat(theirs, &status) < 0 || !S_ISREG(status.st_mode) ||
        status.st_ino != spot->status.stx_ino || spot_is_in_proc(spot) ||
        (mode != O_RDWR && (mode != O_WRONLY || (operation->flags & O_ACCMODE) != O_WRONLY)))
        return CALL_TO_KERNEL;
    scene_conclude(scene, &(struct file_change){CHANGE_REOPEN, call, .spot = spot}, 0, theirs);
    return opens_reopen(call, operation, theirs);
}

static int open_regular(struct scene *scene, struct file_change *change, int flags, int file)
{
    char self[FD_PATH_BYTES];
    int result = scene_permit(scene, change);
    if (result != 0)
        return result;
    CLEANUP(fd_close) int fd = open_again(file, flags);
    if (fd >= 0 && flags & O_TRUNC && truncate(fd_path(file, self), 0) < 0)
        fd_close(&fd);
    result = scene_conclude(scene, change, fd, fd);
    return result ? result
                  : give(change->call, flags, TAKE_FD(fd), change->spot->status.stx_mode,
                         change->is_watched);
}

static int open_existing(struct scene *scene, const struct call *call,
                         const struct operation *operation, struct spot *spot)
{
    int flags = operation->flags;
    unsigned mode = spot->status.stx_mode;
    if (S_ISLNK(mode) || S_ISDIR(mode))
        return S_ISLNK(mode) ? ELOOP : EISDIR;
    if (flags & O_DIRECTORY || spot->ends_in_slash)
        return ENOTDIR;
    if (S_ISSOCK(mode))
        return ENXIO;
    if (!writes(flags))
        return look(scene, call, operation);
    int result = spot->file >= 0 ? open_own(scene, call, operation, spot) : CALL_TO_KERNEL;
    if (result != CALL_TO_KERNEL || spot->parent < 0 || spot_is_in_proc(spot) ||
        !(S_ISREG(mode) || S_ISFIFO(mode) || spot->place->kind == PLACE_HOST))
        return result;

    /* From here on it is this very file, whatever becomes of its name. */
    struct stat status;
    CLEANUP(fd_close) int file = spot_open(spot);
    if (fstat(file, &status) < 0 || status.st_ino != spot->status.stx_ino ||
        (status.st_mode ^ mode) & S_IFMT)
        return CALL_AGAIN;
    struct file_change change = {S_ISREG(mode) ? CHANGE_WRITE : CHANGE_ATTRIBUTES, call,
                                 .spot = spot};
    if (S_ISREG(mode))
        return open_regular(scene, &change, flags, file);
    result = scene_permit(scene, &change);
    return result ? result : S_ISFIFO(mode) ? opens_reopen(call, operation, file) : CALL_TO_KERNEL;
}

static int open_new(struct scene *scene, const struct call *call, const struct operation *operation,
                    struct spot *spot)
{
    int flags = operation->flags;
    mode_t mode = operation->values[0] & 07777;
    if (!(flags & O_CREAT))
        return ENOENT;
    struct file_change change = {CHANGE_CREATE, call, spot, .mode = S_IFREG | mode};
    int result = scene_permit(scene, &change);
    if (result == CALL_DONE) {
        CLEANUP(fd_close) int file = spot_open(spot);
        return opens_reopen(call, operation, file);
    }
    if (result != 0)
        return result;

    scene_adopt_umask(call);
    CLEANUP(fd_close) int fd = openat(spot->parent, spot->name, flags | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0 && errno == EEXIST)
        return CALL_AGAIN;
    result = scene_conclude(scene, &change, fd, fd);
    return result ? result : give(call, flags, TAKE_FD(fd), mode, change.is_watched);
}

/* It has no name, and is judged when it gets one. */
static int open_nameless(const struct call *call, const struct operation *operation,
                         const struct spot *spot)
{
    if (!spot->exists || spot->parent < 0 || spot->place->kind <= PLACE_CLOSED)
        return CALL_TO_KERNEL;
    CLEANUP(fd_close) int directory = spot_open(spot);
    scene_adopt_umask(call);
    mode_t mode = operation->values[0] & 07777;
    return give(call, operation->flags, openat(directory, ".", operation->flags | O_CLOEXEC, mode),
                mode, false);
}

int opens_handle(struct scene *scene, const struct call *call, const struct operation *operation)
{
    int flags = operation->flags;
    if (flags & O_PATH || strcmp(operation->paths[0], "/dev/null") == 0)
        return CALL_TO_KERNEL;
    if (!writes(flags) && !(flags & O_CREAT))
        return look(scene, call, operation);

    bool is_exclusive = flags & O_CREAT && flags & O_EXCL;
    CLEANUP(spot_done) struct spot spot = SPOT_INIT;
    int result =
        scene_find(scene, call, operation, 0, !is_exclusive && !(flags & O_NOFOLLOW), &spot);
    if (scene_leaves(&spot))
        return CALL_TO_KERNEL;
    if (result == ENOENT && flags & O_CREAT && spot.place->kind == PLACE_HOLLOW && spot.path[0])
        (void)!scene_permit(scene, &(struct file_change){CHANGE_CREATE, call, .spot = &spot});
    if (result != 0)
        return result;
    if ((flags & O_TMPFILE) == O_TMPFILE)
        return open_nameless(call, operation, &spot);
    if (flags & O_CREAT && spot.ends_in_slash)
        return EISDIR;
    if (spot.exists)
        return is_exclusive ? EEXIST : open_existing(scene, call, operation, &spot);
    return open_new(scene, call, operation, &spot);
}
