#include "executor/guard/changes.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/path.h"
#include "executor/guard/layering.h"
#include "executor/guard/names_below.h"
#include "executor/guard/overlaid.h"
#include "executor/guard/permit.h"
#include "executor/guard/submodule_entry.h"

/* Tools probe the system's directories all the time, and would fail there outside too. */
static bool could_change_outside(const char *path)
{
    CLEANUP(string_free) char *way = xstrdup(path);
    while (faccessat(AT_FDCWD, way, W_OK, AT_EACCESS) < 0) {
        if (errno != ENOENT || !way[1])
            return false;
        CLEANUP(string_free) char *below = way;
        way = path_parent(below);
    }
    return true;
}

static int refuse_closed(struct guard *guard, const struct file_change *change)
{
    struct path_judge *judge = guard->judge;
    const char *path = change->location->path;
    /* Git touches each borrowed object that it would have written, and writes it if it cannot. */
    bool is_routine = !path[0] || path_below(MANIFEST_RUNTIME, path) ||
                      (change->kind == CHANGE_ATTRIBUTES && path_judge_look(judge, path)->reserved);
    if (!is_routine && could_change_outside(path)) {
        bool is_denied = path_judge_decide(judge, ACTION_WRITE, path).effect == EFFECT_DENY;
        supervisor_link_refuse(&guard->supervisor_link, judge, ACTION_WRITE, path,
                               is_denied
                                   ? NULL
                                   : "this run began without that place; a right to it holds from "
                                     "the next run",
                               REFUSAL_SHOWN);
    }
    return guard->call_context->places.in_place ? EACCES : EROFS;
}

static bool is_cover(const struct location *location)
{
    struct statx hosts;
    return location_is_mount(location) &&
           (!origins_stat(location->path, &hosts) || hosts.stx_ino != location->status.stx_ino ||
            hosts.stx_dev_minor != location->status.stx_dev_minor);
}

static int keep(struct guard *guard, const struct location *location, bool is_going, bool *is_users)
{
    if (!location->exists || made_is_safe(&guard->origins->made, &location->status)) {
        *is_users = location->exists && !made_by_run(&guard->origins->made, &location->status);
        return 0;
    }
    /* What is bound to fail loses nothing. */
    *is_users = true;
    if (faccessat(location->parent, is_going ? "." : location->name, W_OK, AT_EACCESS) < 0)
        return errno;

    struct error err;
    if (undo_recorder_keep(&guard->recorder, location->path, &location->status, is_going, is_users,
                           &err) == 0)
        return 0;
    return permit_refuse(guard, location->path, err.message);
}

static int keep_move(struct guard *guard, const struct location *from, const struct location *to,
                     bool *is_users)
{
    struct error err;
    if (undo_recorder_keep_move(&guard->recorder, from->path, to->path, &from->status, is_users,
                                &err) == 0)
        return 0;
    return permit_refuse(guard, from->path, err.message);
}

/* A swap is kept as two files that are overwritten. */
static int keep_exchanged(struct guard *guard, struct file_change *change)
{
    int result = keep(guard, change->location, false, &change->is_users);
    return result ? result : keep(guard, change->from, false, &change->from_is_users);
}

static int keep_for_pair(struct guard *guard, struct file_change *change)
{
    const struct location *to = change->location;
    const struct location *from = change->from;
    if (change->kind == CHANGE_EXCHANGE)
        return keep_exchanged(guard, change);
    /* A later write through the new name would change the old one too. */
    if (change->kind == CHANGE_LINK)
        return from->parent < 0 ? 0 : keep(guard, from, false, &change->from_is_users);
    if (to->exists && to->status.stx_ino == from->status.stx_ino)
        return 0;
    int result = keep(guard, to, true, &change->is_users);
    return result ? result : keep_move(guard, from, to, &change->from_is_users);
}

static int keep_what_is_lost(struct guard *guard, struct file_change *change)
{
    if (change->from)
        return keep_for_pair(guard, change);
    if (change->kind == CHANGE_WRITE || change->kind == CHANGE_REMOVE)
        return keep(guard, change->location, change->kind == CHANGE_REMOVE, &change->is_users);
    if (change->kind == CHANGE_ATTRIBUTES)
        change->is_users = !made_by_run(&guard->origins->made, &change->location->status);
    return 0;
}

/* EXDEV tells a program to copy, and then each of its steps is judged. */
static int permit_source(struct guard *guard, const struct file_change *change)
{
    const struct location *from = change->from;
    if (from->place->kind == PLACE_LAYER)
        return change->location->place == from->place ||
                       (!location_is_mount(from) && change->location->place->kind == PLACE_LAYER)
                   ? 0
                   : EXDEV;
    if (change->kind == CHANGE_LINK)
        return path_judge_decide(guard->judge, ACTION_WRITE, from->path).effect == EFFECT_ALLOW
                   ? 0
                   : EXDEV;
    int result = permit_write(guard, change->call, from->path, NULL);
    return result ? result : is_cover(from) ? EBUSY : 0;
}

static int permit_names_below(struct guard *guard, const struct file_change *change)
{
    if (change->text)
        return names_below_permit_link(guard, change->location->path, change->text);
    if (change->kind == CHANGE_ATTRIBUTES && closed_directories_include(change->mode))
        return names_below_permit_all(guard, change->call, change->location->path);
    if (!change->from || change->from->parent < 0)
        return 0;
    int result = names_below_permit_move(guard, change->call, change->from, change->location->path);
    if (result == 0 && change->kind == CHANGE_EXCHANGE)
        result = names_below_permit_move(guard, change->call, change->location, change->from->path);
    return result;
}

/* A new `pyvenv.cfg` must not turn a directory with the user's secrets into a dependency. */
static int permit_mark(struct guard *guard, const struct file_change *change)
{
    if (change->location->exists && !change->from)
        return 0;
    CLEANUP(string_free)
    char *directory = origins_marked_by(guard->origins, change->location->path);
    return directory && !origins_in_dependency(guard->origins, directory)
               ? names_below_permit_all(guard, change->call, directory)
               : 0;
}

int changes_permit(struct guard *guard, struct file_change *change)
{
    const struct location *location = change->location;
    if (location->place->kind <= PLACE_CLOSED)
        return refuse_closed(guard, change);
    if (location->place->kind <= PLACE_PRIVATE)
        return submodule_entry_remove(guard, change);

    /* Not every file system can swap, so programs fall back on renames. */
    if (change->kind == CHANGE_EXCHANGE &&
        (S_ISDIR(location->status.stx_mode) || S_ISDIR(change->mode)))
        return EINVAL;

    if (location->place->kind == PLACE_OVERLAY ||
        (change->from && change->from->place->kind == PLACE_OVERLAY))
        return overlaid_permit(guard, change);

    bool is_obeyed = false;
    int result = change->from && change->from->parent >= 0 ? permit_source(guard, change) : 0;
    result = result ? result : permit_write(guard, change->call, location->path, &is_obeyed);
    result = result ? result : permit_mark(guard, change);
    if (result != 0)
        return result;
    if (is_obeyed || location->place->kind == PLACE_LAYER)
        return layering_permit(guard, change);
    if (is_cover(location))
        return permit_refuse(guard, location->path, "it is hidden until the next run");

    result = permit_names_below(guard, change);
    return result ? result : keep_what_is_lost(guard, change);
}
