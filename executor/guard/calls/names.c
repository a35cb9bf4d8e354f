#include "executor/guard/calls/names.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "executor/guard/calls/bind.h"
#include "executor/guard/calls/piecemeal.h"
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

static int create(struct scene *scene, const struct call *call, const struct operation *operation,
                  struct spot *spot)
{
    mode_t type = type_made_by(operation);
    mode_t mode = operation->values[0] & 07777;
    if (spot->exists)
        return type == S_IFSOCK && operation->kind == OPERATION_BIND ? EADDRINUSE : EEXIST;
    if (spot->ends_in_slash && type != S_IFDIR)
        return ENOENT;
    if (type == S_IFCHR || type == S_IFBLK)
        return EPERM;
    struct file_change change = {CHANGE_CREATE, call, spot, .mode = type | mode,
                                 .text = type == S_IFLNK ? operation->paths[0] : NULL};
    int result = scene_permit(scene, &change);
    if (result != 0)
        return result;

    if (operation->kind == OPERATION_SYMLINK)
        return scene_conclude(scene, &change, symlinkat(change.text, spot->parent, spot->name), -1);
    scene_adopt_umask(call);
    long made = operation->kind == OPERATION_MKDIR ? mkdirat(spot->parent, spot->name, mode)
                : operation->kind == OPERATION_BIND
                    ? bind_for(scene, call, operation, spot)
                    : mknodat(spot->parent, spot->name, type | mode, 0);
    if (made == 0 && operation->kind == OPERATION_BIND && spot->place->kind == PLACE_HOST)
        named_sockets_remember(&scene->bound, spot);
    return scene_conclude(scene, &change, made, -1);
}

static int link_to(struct scene *scene, struct file_change *change)
{
    const struct spot *from = change->from;
    const struct spot *to = change->spot;
    if (to->exists || to->ends_in_slash)
        return to->exists ? EEXIST : ENOENT;
    if (S_ISDIR(from->status.stx_mode))
        return EPERM;
    /* Of the files with no name, the kernel links only one that was made with O_TMPFILE. */
    if (from->parent < 0 ? from->status.stx_nlink > 0 : unlinking_lie_apart(from, to))
        return EXDEV;

    struct stat status;
    char self[FD_PATH_BYTES];
    CLEANUP(fd_close) int file = spot_open(from);
    if (fstat(file, &status) < 0 || status.st_ino != from->status.stx_ino)
        return CALL_AGAIN;
    change->kind = CHANGE_LINK;
    int result = scene_permit(scene, change);
    if (result != 0)
        return result;
    return scene_conclude(
        scene, change,
        linkat(AT_FDCWD, fd_path(file, self), to->parent, to->name, AT_SYMLINK_FOLLOW), -1);
}

static int handle_pair(struct scene *scene, const struct call *call,
                       const struct operation *operation)
{
    bool links = operation->kind == OPERATION_LINK;
    CLEANUP(spot_done) struct spot from = SPOT_INIT;
    CLEANUP(spot_done) struct spot to = SPOT_INIT;
    size_t place_count = scene->places.count;
    int result =
        scene_find(scene, call, operation, 0, links && operation->flags & AT_SYMLINK_FOLLOW, &from);
    if (result == 0 && links &&
        (!from.exists || (from.ends_in_slash && !S_ISDIR(from.status.stx_mode))))
        return from.exists ? ENOTDIR : ENOENT;
    result = result ? result : scene_find(scene, call, operation, 1, false, &to);
    if (result != 0 || scene->places.count != place_count)
        return result ? result : CALL_AGAIN;
    if (to.parent < 0 || (scene_leaves(&to) && (from.parent < 0 || scene_leaves(&from))))
        return CALL_TO_KERNEL;
    if (!links)
        return piecemeal_rename(scene, call, &from, &to, (unsigned)operation->flags);
    return link_to(scene, &(struct file_change){.call = call, &to, &from, from.status.stx_mode});
}

int names_handle(struct scene *scene, const struct call *call, const struct operation *operation)
{
    if (operation->kind == OPERATION_RENAME || operation->kind == OPERATION_LINK)
        return handle_pair(scene, call, operation);
    CLEANUP(spot_done) struct spot spot = SPOT_INIT;
    int result =
        scene_find(scene, call, operation, operation->kind == OPERATION_SYMLINK, false, &spot);
    if (scene_leaves(&spot))
        return CALL_TO_KERNEL;
    if (result != 0)
        return result;
    return operation->kind == OPERATION_UNLINK
               ? unlinking_remove(scene, call, operation->flags, &spot)
               : create(scene, call, operation, &spot);
}
