#include "executor/guard/calls/names.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "executor/guard/calls/bind.h"
#include "executor/guard/calls/overlay_rename.h"
#include "executor/guard/calls/unlinking.h"

static mode_t type_made_by(const struct operation *operation)
{
    mode_t given = operation->values[0] & S_IFMT;
    return operation->kind == OPERATION_MKDIR     ? S_IFDIR
           : operation->kind == OPERATION_SYMLINK ? S_IFLNK
           : operation->kind == OPERATION_BIND    ? S_IFSOCK
           : given                                ? given
                                                  : S_IFREG;
}

static int create(struct call_context *call_context, const struct system_call *call,
                  const struct operation *operation, struct location *location)
{
    mode_t type = type_made_by(operation);
    mode_t mode = operation->values[0] & 07777;
    if (location->exists)
        return type == S_IFSOCK && operation->kind == OPERATION_BIND ? EADDRINUSE : EEXIST;
    if (location->ends_in_slash && type != S_IFDIR)
        return ENOENT;
    if (type == S_IFCHR || type == S_IFBLK)
        return EPERM;
    struct file_change change = {CHANGE_CREATE, call, location, .mode = type | mode,
                                 .text = type == S_IFLNK ? operation->paths[0] : NULL};
    int result = call_context_permit(call_context, &change);
    if (result != 0)
        return result;

    if (operation->kind == OPERATION_SYMLINK)
        return call_context_conclude(call_context, &change,
                                     symlinkat(change.text, location->parent, location->name), -1);
    call_context_adopt_umask(call);
    long made = operation->kind == OPERATION_MKDIR ? mkdirat(location->parent, location->name, mode)
                : operation->kind == OPERATION_BIND
                    ? bind_for(call_context, call, operation, location)
                    : mknodat(location->parent, location->name, type | mode, 0);
    if (made == 0 && operation->kind == OPERATION_BIND && location->place->kind == PLACE_HOST)
        named_sockets_remember(&call_context->bound, location);
    return call_context_conclude(call_context, &change, made, -1);
}

static int link_to(struct call_context *call_context, struct file_change *change)
{
    const struct location *from = change->from;
    const struct location *to = change->location;
    if (to->exists || to->ends_in_slash)
        return to->exists ? EEXIST : ENOENT;
    if (S_ISDIR(from->status.stx_mode))
        return EPERM;
    /* Of the files with no name, the kernel links only one that was made with O_TMPFILE. */
    if (from->parent < 0 ? from->status.stx_nlink > 0 : unlinking_lie_apart(from, to))
        return EXDEV;

    struct stat status;
    char self[FD_PATH_BYTES];
    CLEANUP(fd_close) int file = location_open(from);
    if (fstat(file, &status) < 0 || status.st_ino != from->status.stx_ino)
        return CALL_AGAIN;
    change->kind = CHANGE_LINK;
    int result = call_context_permit(call_context, change);
    if (result != 0)
        return result;
    return call_context_conclude(
        call_context, change,
        linkat(AT_FDCWD, fd_path(file, self), to->parent, to->name, AT_SYMLINK_FOLLOW), -1);
}

static int handle_pair(struct call_context *call_context, const struct system_call *call,
                       const struct operation *operation)
{
    bool links = operation->kind == OPERATION_LINK;
    CLEANUP(location_done) struct location from = LOCATION_INIT;
    CLEANUP(location_done) struct location to = LOCATION_INIT;
    size_t place_count = call_context->places.count;
    int result = call_context_find(call_context, call, operation, 0,
                                   links && operation->flags & AT_SYMLINK_FOLLOW, &from);
    if (result == 0 && links &&
        (!from.exists || (from.ends_in_slash && !S_ISDIR(from.status.stx_mode))))
        return from.exists ? ENOTDIR : ENOENT;
    result = result ? result : call_context_find(call_context, call, operation, 1, false, &to);
    if (result != 0 || call_context->places.count != place_count)
        return result ? result : CALL_AGAIN;
    if (to.parent < 0 ||
        (call_context_leaves(&to) && (from.parent < 0 || call_context_leaves(&from))))
        return CALL_TO_KERNEL;
    if (!links)
        return overlay_rename(call_context, call, &from, &to, (unsigned)operation->flags);
    return link_to(call_context,
                   &(struct file_change){.call = call, &to, &from, from.status.stx_mode});
}

int names_handle(struct call_context *call_context, const struct system_call *call,
                 const struct operation *operation)
{
    if (operation->kind == OPERATION_RENAME || operation->kind == OPERATION_LINK)
        return handle_pair(call_context, call, operation);
    CLEANUP(location_done) struct location location = LOCATION_INIT;
    int result = call_context_find(call_context, call, operation,
                                   operation->kind == OPERATION_SYMLINK, false, &location);
    if (call_context_leaves(&location))
        return CALL_TO_KERNEL;
    if (result != 0)
        return result;
    return operation->kind == OPERATION_UNLINK
               ? unlinking_remove(call_context, call, operation->flags, &location)
               : create(call_context, call, operation, &location);
}
