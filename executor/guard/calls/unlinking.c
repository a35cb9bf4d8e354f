#include "executor/guard/calls/unlinking.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* The kernel refuses this only for a mount in the namespace of whoever calls. */
static bool is_busy(const struct scene *scene, const struct spot *spot)
{
    return spot_is_mount(spot) || (spot->exists && places_pin(&scene->places, spot->path));
}

int unlinking_remove(struct scene *scene, const struct call *call, int flags, struct spot *spot)
{
    bool is_directory = S_ISDIR(spot->status.stx_mode);
    if (flags & ~AT_REMOVEDIR || (flags && spot->ends_in_dot))
        return EINVAL;
    if (!spot->exists)
        return ENOENT;
    if (is_directory ? !flags : flags || spot->ends_in_slash)
        return is_directory ? EISDIR : ENOTDIR;
    /* A cache stays, for whatever fills it next. */
    if (spot->place->kind == PLACE_CACHE && spot_is_mount(spot))
        return spot_is_empty(spot) ? 0 : ENOTEMPTY;
    struct file_change change = {CHANGE_REMOVE, call, .spot = spot};
    int result = scene_permit(scene, &change);
    if (result != 0)
        return result;
    bool stays =
        spot_is_mount(spot) || (scene->places.in_place && places_pin(&scene->places, spot->path));
    errno = EBUSY;
    return scene_conclude(scene, &change, stays ? -1 : unlinkat(spot->parent, spot->name, flags),
                          -1);
}

bool unlinking_lie_apart(const struct spot *from, const struct spot *to)
{
    bool is_hosts = from->place->kind >= PLACE_LAYER;
    return to->place->kind > PLACE_CLOSED &&
           (from->place->kind <= PLACE_CLOSED || is_hosts != (to->place->kind >= PLACE_LAYER));
}

int unlinking_rename(struct scene *scene, struct file_change *change, unsigned flags)
{
    const struct spot *from = change->from;
    const struct spot *to = change->spot;
    if (from->ends_in_dot || to->ends_in_dot)
        return !from->ends_in_dot && flags & RENAME_NOREPLACE ? EEXIST : EBUSY;
    if (!from->exists || (flags & RENAME_EXCHANGE && !to->exists))
        return ENOENT;
    if (flags & RENAME_NOREPLACE && to->exists)
        return EEXIST;
    if (flags & ~(unsigned)(RENAME_NOREPLACE | RENAME_EXCHANGE))
        return EINVAL;
    if ((from->ends_in_slash || to->ends_in_slash) && !S_ISDIR(from->status.stx_mode))
        return ENOTDIR;
    if (unlinking_lie_apart(from, to))
        return EXDEV;

    change->kind = flags & RENAME_EXCHANGE ? CHANGE_EXCHANGE : CHANGE_RENAME;
    int result = scene_permit(scene, change);
    if (result != 0)
        return result;
    bool stays = is_busy(scene, from) || is_busy(scene, to);
    errno = EBUSY;
    return scene_conclude(
        scene, change,
        stays ? -1 : renameat2(from->parent, from->name, to->parent, to->name, flags), -1);
}
