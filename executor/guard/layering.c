#include "executor/guard/layering.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "executor/guard/late_mounts.h"
#include "executor/guard/permit.h"
#include "jail/shared/mount_api.h"

#define MAX_NOTICES 3

/* Where this run last knew the item to be mounted, or NULL. */
static const char *mounted_at(const struct guard *guard, const struct layered *item)
{
    const struct places *places = &guard->call_context->places;
    for (const struct place *place = places->items; place < places->items + places->count; place++)
        if (place->kind == PLACE_LAYER && strcmp(place->source, item->content) == 0)
            return place->path;
    return NULL;
}

static int mount_item(struct guard *guard, const struct layered *item, struct error *err)
{
    CLEANUP(manifest_done) struct manifest added = {0};
    if (private_layer_mount(&guard->layer, item, true, &(struct manifest){0}, &added, err) < 0)
        return -1;
    if (added.mount_count == 0)
        return error_set(err, ERR_CONFLICT, "the host has a file of that name");
    if (late_mounts_add(guard->call_context, &added) < 0)
        return error_errno(err, "cannot add it to the worktree's private layer");

    CLEANUP(string_free) char *directory = private_layer_directory(guard->layer.state);
    struct places *places = &guard->call_context->places;
    size_t earlier_count = places->count;
    places_add_mounts(places, &added, directory);
    places_raise(places, earlier_count, item->path);
    return 0;
}

static bool is_in_ignored_place(struct guard *guard, const char *top)
{
    CLEANUP(string_free) char *parent = path_parent(top);
    return strcmp(parent, guard->layer.root) != 0 &&
           origins_is_ignored(guard->origins, parent, true);
}

static bool is_git_entry(const char *path)
{
    return strcmp(path_name(path), ".git") == 0;
}

/* Gives 0 or a handler's result. `mode` is that of the item at `top`, which is at or above `path`.
 */
static int add_item(struct guard *guard, const char *path, const char *top, mode_t mode)
{
    struct error err;
    if (private_layer_add(&guard->layer, top, mode, &err) < 0)
        return permit_refuse(guard, path, err.message);
    const struct layered *item = private_layer_find(&guard->layer, top);
    if (!item || mount_item(guard, item, &err) < 0)
        return permit_refuse(guard, path, item ? err.message : NULL);

    private_layer_announce(&guard->layer);
    worktree_exclude(guard->origins->worktree, path_below(guard->layer.root, top));
    if (is_in_ignored_place(guard, top) || private_layer_copies(top) ||
        ++guard->layer_notices > MAX_NOTICES)
        return 0;
    if (is_git_entry(top))
        supervisor_link_notice(
            &guard->supervisor_link,
            "%s is made in this worktree's private layer: runs see the repository, and the "
            "host sees only its files. To commit those here, remove it",
            path_below(guard->layer.root, top));
    else if (!is_git_entry(path))
        supervisor_link_notice(
            &guard->supervisor_link,
            "%s is made in this worktree's private layer: runs see it, and the host's "
            "tools, which would obey it, do not",
            path_below(guard->layer.root, path));
    return 0;
}

static bool holds_unreadable(struct guard *guard, const char *directory)
{
    struct error ignored;
    CLEANUP(strings_done) struct strings names = {0};
    bool holds = directory_list(directory, &names, &ignored) < 0;
    for (size_t i = 0; i < names.count && !holds; i++) {
        CLEANUP(string_free) char *path = path_join(directory, names.items[i]);
        holds = path_judge_decide(guard->judge, ACTION_READ, path).effect != EFFECT_ALLOW;
    }
    return holds;
}

static int layer_over_directory(struct guard *guard, const char *path, const char *directory)
{
    struct statx status;
    const struct layered *item = private_layer_find(&guard->layer, directory);
    if (!origins_stat(directory, &status) || (item && mounted_at(guard, item)))
        return permit_refuse(guard, path, NULL);
    if (private_layer_copies(directory) && holds_unreadable(guard, directory))
        return permit_refuse(guard, path, "its directory holds a file that may not be read");
    int result = add_item(guard, path, directory, status.stx_mode);
    return result ? result : CALL_AGAIN;
}

/* Tools write a file beside its place and rename it, which cannot cross into a mount. */
static int replace_by_copy(struct guard *guard, const struct location *from, const char *path)
{
    private_layer_read(&guard->layer);
    const struct layered *item = private_layer_find(&guard->layer, path);
    struct error err;
    bool is_users = false;
    if (!item)
        return EXDEV;
    if (undo_recorder_keep(&guard->recorder, from->path, &from->status, true, &is_users, &err) < 0)
        return permit_refuse(guard, from->path, err.message);

    char self[FD_PATH_BYTES];
    CLEANUP(fd_close) int file = location_open(from);
    CLEANUP(fd_close) int source = open(fd_path(file, self), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (source < 0 || chmod(item->content, 0600) < 0)
        return errno;
    CLEANUP(fd_close) int target = open(item->content, O_WRONLY | O_TRUNC | O_CLOEXEC);
    if (target < 0 || fd_copy(source, target) < 0 ||
        fchmod(target, from->status.stx_mode & 0777) < 0 ||
        unlinkat(from->parent, from->name, 0) < 0)
        return errno;
    return CALL_DONE;
}

static bool moves_hosts_file(const struct file_change *change)
{
    return change->kind == CHANGE_RENAME && change->from->place->kind == PLACE_HOST &&
           S_ISREG(change->from->status.stx_mode);
}

/*
 * The layer has the only copy of what an earlier run put there, so that is kept if there is room.
 * An undo puts it back in the layer. True if the file is such a one.
 */
static bool keep_earlier(struct guard *guard, const struct location *location, bool is_going)
{
    const struct statx *file = &location->status;
    struct made *made = &guard->origins->made;
    struct statx_timestamp born = file->stx_mask & STATX_BTIME ? file->stx_btime : file->stx_ctime;
    if (!location->exists || made_is_safe(made, file) ||
        born.tv_sec * 1000 + born.tv_nsec / 1000000 >= guard->began_ms ||
        is_in_ignored_place(guard, location->place->path))
        return false;

    struct error without_room;
    const char *below = path_below(location->place->path, location->path);
    CLEANUP(string_free)
    char *content =
        below[0] ? path_join(location->place->source, below) : xstrdup(location->place->source);
    struct kept record = {S_ISDIR(file->stx_mode) ? KEPT_DIRECTORY : KEPT_SPARE, file->stx_mode,
                          .path = content};
    if (S_ISDIR(file->stx_mode))
        (void)!undo_set_note(&guard->recorder.undo_set, record, &without_room);
    else if (S_ISREG(file->stx_mode) || S_ISLNK(file->stx_mode))
        (void)!undo_set_put(&guard->recorder.undo_set, record, file, is_going, &without_room);
    if (!is_going)
        made_note(made, file, false, true);
    return true;
}

static int remove_top(struct guard *guard, const struct location *location)
{
    struct statx status;
    struct error without_room;
    private_layer_read(&guard->layer);
    const struct layered *item = private_layer_find(&guard->layer, location->path);
    CLEANUP(string_free) char *label = item ? private_layer_label(item) : NULL;
    if (label && keep_earlier(guard, location, true) && origins_stat(label, &status))
        (void)!undo_set_put(&guard->recorder.undo_set, (struct kept){KEPT_PRECIOUS, .path = label},
                            &status, true, &without_room);

    int result = private_layer_remove(&guard->layer, location->path);
    if (result != 0)
        return result;
    const char *relative = path_below(guard->layer.root, location->path);
    worktree_unexclude(guard->origins->worktree, relative);
    places_move(&guard->call_context->places, location->path, NULL);
    return CALL_DONE;
}

static int permit_in_layer(struct guard *guard, const struct file_change *change)
{
    const struct location *location = change->location;
    bool is_top = strcmp(location->path, location->place->path) == 0;
    bool replaces_top = is_top && S_ISREG(location->status.stx_mode) && moves_hosts_file(change);
    if (!replaces_top && change->from && change->from->parent >= 0 &&
        change->from->place->kind != PLACE_LAYER)
        return EXDEV;
    if (is_top && change->kind == CHANGE_REMOVE)
        return remove_top(guard, location);

    if (change->kind != CHANGE_ATTRIBUTES)
        keep_earlier(guard, location,
                     !is_top && (change->kind == CHANGE_REMOVE || change->kind == CHANGE_RENAME));
    return replaces_top ? replace_by_copy(guard, change->from, location->path) : 0;
}

static int make_top(struct guard *guard, const struct file_change *change)
{
    const char *path = change->location->path;
    if (change->from && !moves_hosts_file(change))
        return EXDEV;
    /* The host's git would stop at the mount point of a config file. */
    if (!S_ISDIR(change->mode) &&
        (!S_ISREG(change->mode) || path_judge_look(guard->judge, path)->hooks))
        return permit_refuse(guard, path, NULL);

    int result =
        add_item(guard, path, path, change->mode & ~call_context_adopt_umask(change->call));
    if (result != 0)
        return result;
    return change->from ? replace_by_copy(guard, change->from, path) : CALL_DONE;
}

/* Another run of the worktree has made it since this one began. */
static const struct layered *find_unmounted(struct guard *guard, const char *path)
{
    private_layer_read(&guard->layer);
    for (size_t i = 0; i < guard->layer.count; i++) {
        const struct layered *item = &guard->layer.items[i];
        if (path_below(item->path, path) && !mounted_at(guard, item))
            return item;
    }
    return NULL;
}

/*
 * A submodule's files go into the layer with its `.git`. The host's git then sees one that is not
 * set up; it would stop at a `.git` that is only a mount point, and could not set up its own.
 */
static bool starts_submodule(struct guard *guard, const struct file_change *change,
                             const char *parent)
{
    struct error ignored;
    CLEANUP(strings_done) struct strings names = {0};
    return is_git_entry(change->location->path) && strcmp(parent, guard->layer.root) != 0 &&
           (!S_ISDIR(change->mode) || origins_blob(guard->origins, parent).len > 0) &&
           directory_list(parent, &names, &ignored) == 0 && names.count == 0;
}

int layering_permit(struct guard *guard, const struct file_change *change)
{
    const struct location *location = change->location;
    const char *path = location->path;
    if (location->place->kind == PLACE_LAYER)
        return permit_in_layer(guard, change);
    const char *relative = path_below(guard->layer.root, path);
    if (guard->call_context->mounts < 0 || !relative || !relative[0])
        return permit_refuse(guard, path, NULL);

    struct error err;
    const struct layered *item = find_unmounted(guard, path);
    if (item && mount_item(guard, item, &err) == 0)
        return CALL_AGAIN;

    CLEANUP(string_free) char *parent = path_parent(path);
    bool is_below_top = cursor_obeyed(path_judge_look(guard->judge, parent)) != NULL;
    if (is_below_top && private_layer_copies(parent))
        return layer_over_directory(guard, path, parent);
    /* A repository that the host has is the user's, with all that is in it. */
    if (location->exists || strstr(path + strlen(guard->layer.root), "/.git/") ||
        (is_below_top && strcmp(parent, guard->layer.root) == 0))
        return permit_refuse(guard, path, NULL);
    return is_below_top || starts_submodule(guard, change, parent)
               ? layer_over_directory(guard, path, parent)
               : make_top(guard, change);
}

void layering_follow_move(struct guard *guard, const char *from, const char *to)
{
    struct private_layer *layer = &guard->layer;
    CLEANUP(strings_done) struct strings moved = {0};
    private_layer_read(layer);
    private_layer_forget_below(layer, to);
    for (size_t i = 0; i < layer->count; i++)
        if (path_below(from, layer->items[i].path))
            strings_add(&moved, layer->items[i].path);
    if (moved.count == 0)
        return;
    for (size_t i = 0; i < moved.count; i++) {
        CLEANUP(string_free) char *path = path_join(to, path_below(from, moved.items[i]));
        worktree_unexclude(guard->origins->worktree, path_below(layer->root, moved.items[i]));
        if (path_below(layer->root, path))
            worktree_exclude(guard->origins->worktree, path_below(layer->root, path));
    }
    private_layer_move(layer, from, to);
    private_layer_announce(layer);
    places_move(&guard->call_context->places, from, to);
}

static void catch_up(struct guard *guard)
{
    struct places *places = &guard->call_context->places;
    private_layer_read(&guard->layer);
    for (size_t i = 0; i < guard->layer.count; i++) {
        struct error ignored;
        struct statx mount_point;
        const struct layered *item = &guard->layer.items[i];
        CLEANUP(string_free) char *before = xstrdup_optional(mounted_at(guard, item));
        if (before)
            places_move(places, before, item->path);
        else if (places_at(places, item->path)->kind >= PLACE_LAYER &&
                 origins_stat(item->path, &mount_point) &&
                 cursor_access(path_judge_look(guard->judge, item->path)) >= ACCESS_READ)
            (void)!mount_item(guard, item, &ignored);
    }
}

void layering_begin(struct guard *guard)
{
    CLEANUP(string_free) char *directory = private_layer_directory(guard->layer.state);
    if (guard->call_context->mounts < 0)
        return;
    mkdir(directory, 0700);
    watches_add_directory(&guard->watches, directory);
    catch_up(guard);
}

void layering_renew(struct guard *guard)
{
    if (guard->call_context->mounts < 0)
        return;
    places_drop_fallen_layers(&guard->call_context->places, &guard->call_context->view);
    catch_up(guard);
}

bool layering_hear(struct guard *guard, const char *path)
{
    CLEANUP(string_free) char *directory = private_layer_directory(guard->layer.state);
    const char *name = path_below(directory, path);
    if (name && strcmp(name, PRIVATE_LAYER_NEWS) == 0)
        catch_up(guard);
    return name != NULL;
}
