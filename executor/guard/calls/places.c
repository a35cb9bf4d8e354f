#include "executor/guard/calls/places.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/sysmacros.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "jail/shared/mount_api.h"

void places_add(struct places *places, enum place_kind kind, const char *path, const char *source)
{
    /* A mount's number can pass to the next one. */
    for (size_t i = 0; kind == PLACE_LAYER && i < places->count; i++)
        places->items[i].mount_id = 0;
    *APPEND(places->items, places->count) =
        (struct place){kind, xstrdup(path), .source = xstrdup_optional(source)};
}

static enum place_kind kind_of(const struct mount *mount, const char *layer)
{
    if (mount->kind == MOUNT_FRAME || mount->kind == MOUNT_READ)
        return mount->kind == MOUNT_FRAME ? PLACE_HOLLOW : PLACE_CLOSED;
    if (!mount->guarded)
        return PLACE_KERNEL;
    if (mount->kind == MOUNT_WRITE && !mount_is_moved(mount))
        return PLACE_HOST;
    return layer && path_below(layer, mount->source) ? PLACE_LAYER : PLACE_PRIVATE;
}

void places_add_mounts(struct places *places, const struct manifest *manifest, const char *layer)
{
    /* A cover is no place: the host can take it away, and the judge knows what it hid. */
    for (size_t i = 0; i < manifest->mount_count; i++) {
        const struct mount *mount = &manifest->mounts[i];
        if (mount->kind != MOUNT_HIDE && mount->kind != MOUNT_PIN && mount->kind != MOUNT_LINK)
            places_add(places, kind_of(mount, layer), mount->path,
                       mount_is_bound(mount) ? mount->source : NULL);
    }
}

void places_raise(struct places *places, size_t count, const char *path)
{
    for (size_t i = 0; count-- > 0;) {
        struct place place = places->items[i];
        const char *below = path_below(path, place.path);
        if (!below || !below[0]) {
            i++;
            continue;
        }
        memmove(places->items + i, places->items + i + 1, (places->count - i - 1) * sizeof(place));
        places->items[places->count - 1] = place;
    }
}

static struct place *stand_in(struct places *places, enum place_kind kind)
{
    places->stand_ins[kind].kind = kind;
    return &places->stand_ins[kind];
}

struct place *places_at(struct places *places, const char *path)
{
    for (size_t i = places->count; i-- > 0;)
        if (path_below(places->items[i].path, path))
            return &places->items[i];
    bool is_own = !places->in_place && (path_below("/dev", path) || path_below("/proc", path));
    return stand_in(places, is_own ? PLACE_KERNEL : PLACE_HOLLOW);
}

static bool is_where_it_was_mounted(struct place *place, const struct location_view *view)
{
    struct statx top;
    struct statx source;
    CLEANUP(fd_close) int fd = open_without_links(view->root, place->path + 1);
    if (statx(fd, "", AT_EMPTY_PATH, LOCATION_STATX, &top) < 0 ||
        !(top.stx_attributes & STATX_ATTR_MOUNT_ROOT))
        return false;
    if (place->source &&
        (statx(AT_FDCWD, place->source, AT_SYMLINK_NOFOLLOW, LOCATION_STATX, &source) < 0 ||
         source.stx_ino != top.stx_ino || source.stx_dev_major != top.stx_dev_major ||
         source.stx_dev_minor != top.stx_dev_minor))
        return false;
    place->mount_id = top.stx_mnt_id;
    return true;
}

static void drop(struct places *places, struct place *place)
{
    free(place->path);
    free(place->source);
    places->count--;
    memmove(place, place + 1, (size_t)(places->items + places->count - place) * sizeof(*place));
}

void places_drop_fallen_layers(struct places *places, const struct location_view *view)
{
    for (size_t i = places->count; i-- > 0;)
        if (places->items[i].kind == PLACE_LAYER &&
            !is_where_it_was_mounted(&places->items[i], view))
            drop(places, &places->items[i]);
}

/* Only its directories are sure to have an overlay's device. */
static const struct overlaid *find_overlay(const struct places *places,
                                           const struct location *location)
{
    struct stat status = {
        .st_dev = makedev(location->status.stx_dev_major, location->status.stx_dev_minor)};
    if (places->overlay_count == 0 || (!(location->exists && S_ISDIR(location->status.stx_mode)) &&
                                       fstat(location->parent, &status) < 0))
        return NULL;
    for (size_t i = 0; i < places->overlay_count; i++)
        if (places->overlays[i].device == status.st_dev)
            return &places->overlays[i];
    return NULL;
}

void places_find(struct places *places, const struct location_view *view, struct location *location)
{
    struct place *place = location->place = places_at(places, location->path);
    if (places->in_place || place->kind < PLACE_PRIVATE || location->parent < 0)
        return;
    struct statx around = {0};
    if (!location->exists)
        statx(location->parent, "", AT_EMPTY_PATH, STATX_MNT_ID, &around);
    uint64_t mount_id = location->exists ? location->status.stx_mnt_id : around.stx_mnt_id;
    if (mount_id == place->mount_id && mount_id != 0)
        return;

    const struct overlaid *overlay = find_overlay(places, location);
    if (overlay) {
        location->place = stand_in(places, overlay->kind);
        return;
    }

    bool is_there = is_where_it_was_mounted(place, view);
    if (is_there && (mount_id == place->mount_id || place->kind == PLACE_HOST))
        return;
    /* The cover of a submodule's `.git` goes with the host's file. */
    bool may_go = place->kind == PLACE_LAYER ||
                  (place->kind == PLACE_PRIVATE && strcmp(path_name(place->path), ".git") == 0);
    if (!is_there && may_go) {
        drop(places, place);
        places_find(places, view, location);
        return;
    }
    location->place = stand_in(places, PLACE_CLOSED);
}

bool places_is_own(struct places *places, const struct location_view *view,
                   struct location *location, int file)
{
    struct statx status;
    if (location->parent < 0 || statx(file, "", AT_EMPTY_PATH, LOCATION_STATX, &status) < 0 ||
        status.stx_mnt_id != location->status.stx_mnt_id)
        return false;
    places_find(places, view, location);
    struct place *place = location->place;
    /* Where the kernel renames, a mount of the user's files may have got to this path. */
    if (place->kind == PLACE_KERNEL && place->path && !places->in_place)
        return is_where_it_was_mounted(place, view) && place->mount_id == status.stx_mnt_id;
    return place->kind >= PLACE_KERNEL && place->kind < PLACE_HOST;
}

bool places_pin(const struct places *places, const char *path)
{
    for (size_t i = 0; i < places->count; i++)
        if (places->items[i].kind != PLACE_LAYER && path_below(path, places->items[i].path))
            return true;
    return false;
}

void places_move(struct places *places, const char *from, const char *to)
{
    for (size_t i = places->count; i-- > 0;) {
        struct place *place = &places->items[i];
        const char *below = place->kind == PLACE_LAYER ? path_below(from, place->path) : NULL;
        if (below && to) {
            char *moved = below[0] ? path_join(to, below) : xstrdup(to);
            free(place->path);
            place->path = moved;
        } else if (below) {
            drop(places, place);
        }
    }
}

void places_done(struct places *places)
{
    while (places->count > 0)
        drop(places, &places->items[places->count - 1]);
    free(TAKE(places->items));
    free(TAKE(places->overlays));
}
