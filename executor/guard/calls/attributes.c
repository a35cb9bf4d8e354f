#include "executor/guard/calls/attributes.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"

static int set_xattr(const struct system_call *call, const struct operation *operation,
                     const char *path)
{
    size_t size = operation->values[1];
    errno = E2BIG;
    if (size > XATTR_SIZE_MAX)
        return -1;
    CLEANUP(string_free) char *value = xmalloc(size + 1);
    if (!call_read(call, operation->values[0], value, size) || !call_still_waits(call))
        return -1;
    return setxattr(path, operation->paths[1], value, size, (int)operation->values[2]);
}

static int apply(const struct system_call *call, const struct operation *operation, int file)
{
    char self[FD_PATH_BYTES];
    const uint64_t *values = operation->values;
    switch (operation->kind) {
    case OPERATION_TRUNCATE:
        return truncate(fd_path(file, self), (off_t)values[0]);
    case OPERATION_CHMOD:
        return chmod(fd_path(file, self), (mode_t)values[0]);
    case OPERATION_CHOWN:
        return fchownat(file, "", (uid_t)values[0], (gid_t)values[1], AT_EMPTY_PATH);
    case OPERATION_TIMES:
        return utimensat(file, "", values[0] ? operation->times : NULL, AT_EMPTY_PATH);
    case OPERATION_SET_XATTR:
        return set_xattr(call, operation, fd_path(file, self));
    default:
        return removexattr(fd_path(file, self), operation->paths[1]);
    }
}

/* A deleted file, a pipe or a socket. Anything else with no name here is a stream of the caller's.
 */
static bool is_nobodys(const struct location *location)
{
    char self[FD_PATH_BYTES];
    char first = '/';
    return location->status.stx_nlink == 0 ||
           (readlink(fd_path(location->file, self), &first, 1) > 0 && first != '/');
}

/* An access list sets the mode too, to one that is not known here. */
static mode_t mode_after(const struct operation *operation, mode_t before)
{
    if (operation->kind == OPERATION_CHMOD)
        return (before & S_IFMT) | (operation->values[0] & 07777);
    bool sets_list = operation->kind == OPERATION_SET_XATTR &&
                     strcmp(operation->paths[1], "system.posix_acl_access") == 0;
    return sets_list ? before & S_IFMT : before;
}

int attributes_handle(struct call_context *call_context, const struct system_call *call,
                      const struct operation *operation)
{
    CLEANUP(location_done) struct location location = LOCATION_INIT;
    int result = call_context_find(call_context, call, operation, 0,
                                   !(operation->flags & AT_SYMLINK_NOFOLLOW), &location);
    if (result != 0 || !location.exists)
        return result ? result : ENOENT;
    if (location.ends_in_slash && !S_ISDIR(location.status.stx_mode))
        return ENOTDIR;
    if (operation->kind == OPERATION_CHMOD && S_ISLNK(location.status.stx_mode))
        return EOPNOTSUPP;

    struct stat status;
    CLEANUP(fd_close) int file = location_open(&location);
    if (fstat(file, &status) < 0 || status.st_ino != location.status.stx_ino)
        return CALL_AGAIN;
    if (location.parent < 0)
        return is_nobodys(&location) ? call_result(apply(call, operation, file)) : EPERM;
    if (location_is_in_proc(&location))
        return EPERM;
    bool loses = operation->kind == OPERATION_TRUNCATE && S_ISREG(status.st_mode);
    struct file_change change = {loses ? CHANGE_WRITE : CHANGE_ATTRIBUTES, call,
                                 .location = &location,
                                 .mode = mode_after(operation, status.st_mode)};
    result = call_context_permit(call_context, &change);
    return result ? result
                  : call_context_conclude(call_context, &change, apply(call, operation, file), -1);
}
