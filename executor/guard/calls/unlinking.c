#include "executor/guard/calls/unlinking.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* The kernel refuses this only for a mount in the namespace of whoever calls. */
static bool is_busy(const struct call_context *call_context, const struct location *location)
{
    return location_is_mount(location) ||
           (location->exists && places_pin(&call_context->places, location->path));
}

int unlinking_remove(struct call_context *call_context, const struct system_call *call, int flags,
                     struct location *location)
{
    bool is_directory = S_ISDIR(location->status.stx_mode);
    if (flags & ~AT_REMOVEDIR || (flags && location->ends_in_dot))
        return EINVAL;
    if (!location->exists)
        return ENOENT;
    if (is_directory ? !flags : flags || location->ends_in_slash)
        return is_directory ? EISDIR : ENOTDIR;
    /* A cache stays, for whatever fills it next. */
    if (location->place->kind == PLACE_CACHE && location_is_mount(location))
        return location_is_empty(location) ? 0 : ENOTEMPTY;
    struct file_change change = {CHANGE_REMOVE, call, .location = location};
    int result = call_context_permit(call_context, &change);
    if (result != 0)
        return result;
    bool stays = location_is_mount(location) || (call_context->places.in_place &&
                                                 places_pin(&call_context->places, location->path));
    errno = EBUSY;
    return call_context_conclude(
        call_context, &change, stays ? -1 : unlinkat(location->parent, location->name, flags), -1);
}

bool unlinking_lie_apart(const struct location *from, const struct location *to)
{
    bool is_hosts = from->place->kind >= PLACE_LAYER;
    return to->place->kind > PLACE_CLOSED &&
           (from->place->kind <= PLACE_CLOSED || is_hosts != (to->place->kind >= PLACE_LAYER));
}

int unlinking_rename(struct call_context *call_context, struct file_change *change, unsigned flags)
{
    const struct location *from = change->from;
    const struct location *to = change->location;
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
    int result = call_context_permit(call_context, change);
    if (result != 0)
        return result;
    bool stays = is_busy(call_context, from) || is_busy(call_context, to);
    errno = EBUSY;
    return call_context_conclude(
        call_context, change,
        stays ? -1 : renameat2(from->parent, from->name, to->parent, to->name, flags), -1);
}
