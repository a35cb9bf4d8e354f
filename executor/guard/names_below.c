#include "executor/guard/names_below.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "executor/guard/authorship.h"
#include "executor/guard/permit.h"

/* Of the names below a link's target that are looked at. */
#define MAX_LINKED_NAMES 200000

static bool is_directory_at(const char *path)
{
    struct statx file;
    return origins_stat(path, &file) && S_ISDIR(file.stx_mode);
}

/* Whether `shown`, which a link would make of the real `path`, is denied where that is not. */
static bool gains_denied_name(struct guard *guard, const char *path, const char *shown,
                              size_t *budget)
{
    struct error ignored;
    CLEANUP(strings_done) struct strings names = {0};
    if (!path_judge_denies_below(guard->judge, ACTION_WRITE, shown) || !is_directory_at(path))
        return false;
    if (directory_list(path, &names, &ignored) < 0 || names.count > *budget)
        return true;
    *budget -= names.count;
    for (size_t i = 0; i < names.count; i++) {
        CLEANUP(string_free) char *below = path_join(path, names.items[i]);
        CLEANUP(string_free) char *shown_below = path_join(shown, names.items[i]);
        if (cursor_obeyed(path_judge_look(guard->judge, shown_below))
                ? !cursor_obeyed(path_judge_look(guard->judge, below))
                : gains_denied_name(guard, below, shown_below, budget))
            return true;
    }
    return false;
}

int names_below_permit_link(struct guard *guard, const char *path, const char *text)
{
    struct origins *origins = guard->origins;
    if (cursor_nears_deny(path_judge_look(guard->judge, path)))
        return permit_refuse(guard, path, PERMIT_LINK_DECIDES);

    CLEANUP(string_free) char *directory = path_parent(path);
    CLEANUP(string_free) char *joined = text[0] == '/' ? xstrdup(text) : path_join(directory, text);
    CLEANUP(string_free) char *normal = path_normalize(joined);
    /* With mounts, the command sees its home and the layer elsewhere, and has no use for this. */
    if (guard->call_context->mounts >= 0 && path_below(origins->bounds.writ_home, normal))
        return permit_refuse(guard, path, "on the host, the link would lead into $WRIT_HOME");
    if (!path_judge_denies_below(guard->judge, ACTION_WRITE, path))
        return 0;
    CLEANUP(string_free) char *target = realpath(joined, NULL);
    if (!target)
        return 0;
    /* Elsewhere in the worktree the same names are denied, and what is read-only is not the run's.
     */
    bool is_unjudged =
        path_below(origins->bounds.root, target)
            ? origins_in_dependency(origins, target)
            : path_below(origins->bounds.writ_home, target) ||
                  path_judge_decide(guard->judge, ACTION_WRITE, target).effect == EFFECT_ALLOW;
    if (is_unjudged && gains_denied_name(guard, target, path, &(size_t){MAX_LINKED_NAMES}))
        return permit_refuse(guard, path,
                             "the link would show the host's tools a file that they obey");
    return 0;
}

struct directory_move {
    struct guard *guard;
    const struct system_call *call;
    bool enters_dependency;
    bool stays; /* nothing moves, so what cannot be looked into is no worse off */
};

static int permit_entries(const struct directory_move *move, const char *from, const char *to);

static int permit_moved_link(struct guard *guard, const char *from, const char *to)
{
    char text[PATH_MAX] = {0};
    return readlink(from, text, sizeof(text) - 1) < 0 ? errno
                                                      : names_below_permit_link(guard, to, text);
}

static int permit_file(const struct directory_move *move, const char *from, const char *to,
                       const struct statx *file)
{
    /* The user's own would there pass for something that can be installed again. */
    if (move->enters_dependency && !made_by_run(&move->guard->origins->made, file))
        return EXDEV;
    if (S_ISLNK(file->stx_mode))
        return permit_moved_link(move->guard, from, to);
    return S_ISDIR(file->stx_mode) ? permit_entries(move, from, to) : 0;
}

static int permit_entry(const struct directory_move *move, const char *from, const char *to)
{
    struct guard *guard = move->guard;
    struct statx file;
    if (!origins_stat(from, &file))
        return errno == ENOENT ? 0 : EXDEV;
    if (private_layer_has_mount_point(&guard->layer, from))
        return 0;

    bool is_obeyed = false;
    int result = permit_write(guard, move->call, from, NULL);
    result = result ? result : permit_write(guard, move->call, to, &is_obeyed);
    if (result != 0 || is_obeyed)
        return result ? result : EXDEV;
    if (!move->stays)
        authorship_vouch(guard, from, &file);
    return permit_file(move, from, to, &file);
}

static int permit_entries(const struct directory_move *move, const char *from, const char *to)
{
    struct path_judge *judge = move->guard->judge;
    if (!move->enters_dependency && !path_judge_denies_below(judge, ACTION_WRITE, from) &&
        !path_judge_denies_below(judge, ACTION_WRITE, to))
        return 0;

    struct error ignored;
    CLEANUP(strings_done) struct strings names = {0};
    if (strlen(from) + NAME_MAX >= PATH_MAX || directory_list(from, &names, &ignored) < 0)
        return EXDEV;
    int result = 0;
    for (size_t i = 0; i < names.count && result == 0; i++) {
        CLEANUP(string_free) char *old_name = path_join(from, names.items[i]);
        CLEANUP(string_free) char *new_name = path_join(to, names.items[i]);
        result = permit_entry(move, old_name, new_name);
        result = move->stays && result == EXDEV ? 0 : result;
    }
    return result;
}

/* `writ undo` would move it back with what a run has put into it where that was allowed. */
static bool could_return_with_denied_name(const struct directory_move *move,
                                          const struct location *from, const char *to)
{
    struct guard *guard = move->guard;
    struct origins *origins = guard->origins;
    if (!S_ISDIR(from->status.stx_mode) || origins_in_dependency(origins, from->path) ||
        (made_is_safe(&origins->made, &from->status) && !guard->recorder.has_moved))
        return false;
    return move->enters_dependency ||
           (origins_in_package_folder(origins, to) &&
            !origins_in_package_folder(origins, from->path)) ||
           cursor_nears_deny(path_judge_look(guard->judge, from->path));
}

int names_below_permit_move(struct guard *guard, const struct system_call *call,
                            const struct location *from, const char *to)
{
    struct origins *origins = guard->origins;
    struct directory_move move = {guard, call,
                                  .enters_dependency = origins_in_dependency(origins, to) &&
                                                       !origins_in_dependency(origins, from->path)};
    if (S_ISDIR(from->status.stx_mode) && path_judge_denies_below(guard->judge, ACTION_WRITE, to))
        private_layer_read(&guard->layer);
    int result = permit_file(&move, from->path, to, &from->status);
    return result == 0 && could_return_with_denied_name(&move, from, to) ? EXDEV : result;
}

int names_below_permit_all(struct guard *guard, const struct system_call *call, const char *path)
{
    private_layer_read(&guard->layer);
    int result = permit_entries(&(struct directory_move){guard, call, .stays = true}, path, path);
    return result == EXDEV ? 0 : result;
}
