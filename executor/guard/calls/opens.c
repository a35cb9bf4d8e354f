#include "executor/guard/calls/opens.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"

static bool writes(int flags)
{
    return (flags & O_ACCMODE) != O_RDONLY || flags & O_TRUNC;
}

static int give(const struct system_call *call, int flags, int fd, unsigned mode, bool is_watched)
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

int opens_reopen(const struct system_call *call, const struct operation *operation, int file)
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

static int look(struct call_context *call_context, const struct system_call *call,
                const struct operation *operation)
{
    const struct change_judge *change_judge = call_context->change_judge;
    bool is_open = operation->kind == OPERATION_OPEN;
    bool is_overseen =
        change_judge && (is_open ? change_judge->hears_reads : change_judge->hears_looks);
    if (!is_overseen && !(is_open && call_context->on_read))
        return CALL_TO_KERNEL;

    CLEANUP(location_done) struct location location = LOCATION_INIT;
    struct location_request request = {operation->directories[0], operation->paths[0],
                                       !(operation->flags & O_NOFOLLOW), true,
                                       .resolve = operation->resolve};
    int error = location_find(&call_context->view, call, request, &location);
    error = error || location.exists ? error : ENOENT;
    location.place = places_at(&call_context->places, location.path);
    int result = is_overseen
                     ? change_judge->look(change_judge->context, call, operation, &location, error)
                     : CALL_TO_KERNEL;
    if (result != CALL_TO_KERNEL || !is_open || !call_context->on_read)
        return result;
    return call_context->on_read(call_context->context, call, operation, &location, error);
}

/* As by /dev/stdout: whoever has a file open gains nothing by opening it so once more. */
static int open_own(struct call_context *call_context, const struct system_call *call,
                    const struct operation *operation, struct location *location)
{
    CLEANUP(fd_close)
    int theirs = location->descriptor < 0 ? -1 : call_take(call, location->descriptor);
    int mode = fcntl(theirs, F_GETFL) & (O_ACCMODE | O_PATH);
    struct stat status;
    if (fstat(theirs, &status) < 0 || !S_ISREG(status.st_mode) ||
        status.st_ino != location->status.stx_ino || location_is_in_proc(location) ||
        (mode != O_RDWR && (mode != O_WRONLY || (operation->flags & O_ACCMODE) != O_WRONLY)))
        return CALL_TO_KERNEL;
    call_context_conclude(
        call_context, &(struct file_change){CHANGE_REOPEN, call, .location = location}, 0, theirs);
    return opens_reopen(call, operation, theirs);
}

static int open_regular(struct call_context *call_context, struct file_change *change, int flags,
                        int file)
{
    char self[FD_PATH_BYTES];
    int result = call_context_permit(call_context, change);
    if (result != 0)
        return result;
    CLEANUP(fd_close) int fd = open_again(file, flags);
    if (fd >= 0 && flags & O_TRUNC && truncate(fd_path(file, self), 0) < 0)
        fd_close(&fd);
    result = call_context_conclude(call_context, change, fd, fd);
    return result ? result
                  : give(change->call, flags, TAKE_FD(fd), change->location->status.stx_mode,
                         change->is_watched);
}

static int open_existing(struct call_context *call_context, const struct system_call *call,
                         const struct operation *operation, struct location *location)
{
    int flags = operation->flags;
    unsigned mode = location->status.stx_mode;
    if (S_ISLNK(mode) || S_ISDIR(mode))
        return S_ISLNK(mode) ? ELOOP : EISDIR;
    if (flags & O_DIRECTORY || location->ends_in_slash)
        return ENOTDIR;
    if (S_ISSOCK(mode))
        return ENXIO;
    if (!writes(flags))
        return look(call_context, call, operation);
    int result =
        location->file >= 0 ? open_own(call_context, call, operation, location) : CALL_TO_KERNEL;
    if (result != CALL_TO_KERNEL || location->parent < 0 || location_is_in_proc(location) ||
        !(S_ISREG(mode) || S_ISFIFO(mode) || location->place->kind == PLACE_HOST))
        return result;

    /* From here on it is this very file, whatever becomes of its name. */
    struct stat status;
    CLEANUP(fd_close) int file = location_open(location);
    if (fstat(file, &status) < 0 || status.st_ino != location->status.stx_ino ||
        (status.st_mode ^ mode) & S_IFMT)
        return CALL_AGAIN;
    struct file_change change = {S_ISREG(mode) ? CHANGE_WRITE : CHANGE_ATTRIBUTES, call,
                                 .location = location};
    if (S_ISREG(mode))
        return open_regular(call_context, &change, flags, file);
    result = call_context_permit(call_context, &change);
    return result ? result : S_ISFIFO(mode) ? opens_reopen(call, operation, file) : CALL_TO_KERNEL;
}

static int open_new(struct call_context *call_context, const struct system_call *call,
                    const struct operation *operation, struct location *location)
{
    int flags = operation->flags;
    mode_t mode = operation->values[0] & 07777;
    if (!(flags & O_CREAT))
        return ENOENT;
    struct file_change change = {CHANGE_CREATE, call, location, .mode = S_IFREG | mode};
    int result = call_context_permit(call_context, &change);
    if (result == CALL_DONE) {
        CLEANUP(fd_close) int file = location_open(location);
        return opens_reopen(call, operation, file);
    }
    if (result != 0)
        return result;

    call_context_adopt_umask(call);
    CLEANUP(fd_close)
    int fd = openat(location->parent, location->name, flags | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0 && errno == EEXIST)
        return CALL_AGAIN;
    result = call_context_conclude(call_context, &change, fd, fd);
    return result ? result : give(call, flags, TAKE_FD(fd), mode, change.is_watched);
}

/* It has no name, and is judged when it gets one. */
static int open_nameless(const struct system_call *call, const struct operation *operation,
                         const struct location *location)
{
    if (!location->exists || location->parent < 0 || location->place->kind <= PLACE_CLOSED)
        return CALL_TO_KERNEL;
    CLEANUP(fd_close) int directory = location_open(location);
    call_context_adopt_umask(call);
    mode_t mode = operation->values[0] & 07777;
    return give(call, operation->flags, openat(directory, ".", operation->flags | O_CLOEXEC, mode),
                mode, false);
}

int opens_handle(struct call_context *call_context, const struct system_call *call,
                 const struct operation *operation)
{
    int flags = operation->flags;
    if (flags & O_PATH || strcmp(operation->paths[0], "/dev/null") == 0)
        return CALL_TO_KERNEL;
    if (!writes(flags) && !(flags & O_CREAT))
        return look(call_context, call, operation);

    bool is_exclusive = flags & O_CREAT && flags & O_EXCL;
    CLEANUP(location_done) struct location location = LOCATION_INIT;
    int result = call_context_find(call_context, call, operation, 0,
                                   !is_exclusive && !(flags & O_NOFOLLOW), &location);
    if (call_context_leaves(&location))
        return CALL_TO_KERNEL;
    if (result == ENOENT && flags & O_CREAT && location.place->kind == PLACE_HOLLOW &&
        location.path[0])
        (void)!call_context_permit(
            call_context, &(struct file_change){CHANGE_CREATE, call, .location = &location});
    if (result != 0)
        return result;
    if ((flags & O_TMPFILE) == O_TMPFILE)
        return open_nameless(call, operation, &location);
    if (flags & O_CREAT && location.ends_in_slash)
        return EISDIR;
    if (location.exists)
        return is_exclusive ? EEXIST : open_existing(call_context, call, operation, &location);
    return open_new(call_context, call, operation, &location);
}
