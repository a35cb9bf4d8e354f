#include "executor/guard/overlaid.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "executor/guard/permit.h"
#include "executor/workspace/inherit/placing.h"
#include "git/repo/checkout.h"

static bool is_top(const struct location *location)
{
    return location->place->kind == PLACE_OVERLAY && location_is_mount(location);
}

static int permit_path(struct guard *guard, const struct system_call *call, const char *path)
{
    bool is_obeyed = false;
    return permit_write(guard, call, path, &is_obeyed);
}

/* An overlay that this run has not, or may not change whole, stays under the rules for its path. */
void overlaid_follow_move(const struct guard *guard, const char *from, const char *to)
{
    const char *root = guard->origins->bounds.root;
    CLEANUP(overlays_done) struct overlays overlays = {0};
    if (guard->call_context->places.overlay_count > 0 && path_below(root, to))
        overlays_read(guard->origins->state, &overlays);
    for (size_t i = 0; i < overlays.count; i++) {
        CLEANUP(string_free) char *old = path_join(root, overlays.items[i].path);
        const char *below = path_below(from, old);
        CLEANUP(string_free) char *new = below &&below[0] ? path_join(to, below) : xstrdup(to);
        if (below && checkout_has(new, ".") && path_judge_writes_all(guard->judge, old))
            overlay_move(&overlays.items[i], path_below(root, new));
    }
}

/* What the host has put under the mount would go with it, unjudged. */
static bool has_bare_mount_point(const struct guard *guard, const struct location *location)
{
    const char *root = guard->origins->bounds.root;
    const char *path = path_below(root, location->path);
    if (path)
        placing_sweep(root, path);
    return path && placing_look(root, path) == OCCUPANCY_FREE;
}

/* Removing the host's mount point takes the mount from every run. */
static int remove_top(struct guard *guard, const struct location *location)
{
    if (!location_is_empty(location) || !has_bare_mount_point(guard, location))
        return ENOTEMPTY;
    if (unlinkat(location->parent, location->name, AT_REMOVEDIR) < 0)
        return errno;

    const char *path = path_below(guard->origins->bounds.root, location->path);
    CLEANUP(overlays_done) struct overlays overlays = {0};
    overlays_read(guard->origins->state, &overlays);
    const struct overlay *overlay = overlays_find(&overlays, path);
    if (overlay)
        overlay_drop(overlay);
    return CALL_DONE;
}

/* A mount goes with its mount point, so that takes no time. */
static int rename_top(struct guard *guard, const struct file_change *change)
{
    const struct location *from = change->from;
    const struct location *to = change->location;
    if (!has_bare_mount_point(guard, from))
        return EBUSY;
    if (to->place->kind != PLACE_HOST || to->exists ||
        !path_below(guard->origins->bounds.root, to->path) ||
        cursor_obeyed(path_judge_look(guard->judge, to->path)))
        return EXDEV;
    if (renameat2(from->parent, from->name, to->parent, to->name, RENAME_NOREPLACE) < 0)
        return errno;
    overlaid_follow_move(guard, from->path, to->path);
    return CALL_DONE;
}

int overlaid_permit(struct guard *guard, const struct file_change *change)
{
    const struct location *location = change->location;
    const struct location *from = change->from && change->from->parent >= 0 ? change->from : NULL;
    int result = from ? permit_path(guard, change->call, from->path) : 0;
    result = result ? result : permit_path(guard, change->call, location->path);
    if (result != 0)
        return result;
    if (!from)
        return change->kind == CHANGE_REMOVE && is_top(location) ? remove_top(guard, location) : 0;

    /* After EXDEV the names below are moved one by one, and so each is judged. */
    if (S_ISDIR(change->mode) && !(path_judge_writes_all(guard->judge, from->path) &&
                                   path_judge_writes_all(guard->judge, location->path)))
        return EXDEV;
    if (change->kind == CHANGE_RENAME && is_top(from))
        return rename_top(guard, change);
    return is_top(location) || location->place->kind != from->place->kind ? EXDEV : 0;
}
