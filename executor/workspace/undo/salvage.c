#include "executor/workspace/undo/salvage.h"

#include <errno.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/home.h"
#include "base/path.h"
#include "base/system/reserve.h"
#include "executor/workspace/inherit/overlays.h"
#include "executor/workspace/layer/layer_listing.h"
#include "executor/workspace/layer/private_layer.h"
#include "executor/workspace/origins/origins.h"
#include "executor/workspace/undo/undo_set.h"
#include "git/manage/submodule_work.h"

struct salvage_walk {
    struct origins *origins;
    struct origins *trusting; /* believes the marks that runs have put on caches */
    struct strings staged;    /* the index goes with the worktree */
    bool knows_staged;
    struct undo_set undo_set;
    struct strings *kept;
};

/* A run's mark says that the run's own files can be made again, and nothing of the user's. */
static bool is_rebuilt(struct salvage_walk *walk, const char *path, const struct statx *file)
{
    bool by_run = made_by_run(&walk->origins->made, file);
    return origins_is_rebuilt(by_run ? walk->trusting : walk->origins, path);
}

static int keep_file(struct salvage_walk *walk, const char *path, const struct statx *file,
                     bool is_nested, struct error *err)
{
    const char *relative = path_below(walk->undo_set.root, path);
    bool is_committed = !is_nested && walk->knows_staged &&
                        !strings_sorted_contain(&walk->staged, relative) &&
                        origins_git_has(walk->origins, path, file);
    if (!(S_ISREG(file->stx_mode) || S_ISLNK(file->stx_mode)) || is_committed ||
        is_rebuilt(walk, path, file))
        return 0;
    strings_add(walk->kept, relative);
    if (undo_set_put(&walk->undo_set, (struct kept){KEPT_PRECIOUS, .path = path}, file, true, err) <
        0)
        return error_wrap(err, "%s cannot be kept", relative);
    return 0;
}

/* A repository inside the worktree goes too, so `is_nested` keeps it whole. */
static int keep_tree(struct salvage_walk *walk, const char *path, bool is_nested, struct error *err)
{
    struct statx file;
    if (!origins_stat(path, &file))
        return errno == ENOENT ? 0 : error_errno(err, "cannot look at %s", path);
    if (!S_ISDIR(file.stx_mode))
        return keep_file(walk, path, &file, is_nested, err);
    if (origins_in_dependency(walk->origins, path))
        return 0;

    CLEANUP(strings_done) struct strings names = {0};
    if (directory_list(path, &names, err) < 0)
        return -1;
    if (names.count == 0 && is_nested && !is_rebuilt(walk, path, &file))
        return undo_set_note(&walk->undo_set,
                             (struct kept){KEPT_DIRECTORY, file.stx_mode, .path = path}, err);
    strings_sort_unique(&names);
    bool is_root = strcmp(path, walk->undo_set.root) == 0 ||
                   worktree_submodule_admin(walk->origins->worktree, path);
    is_nested |= !is_root && strings_sorted_contain(&names, ".git");
    for (size_t i = 0; i < names.count; i++) {
        CLEANUP(string_free) char *below = path_join(path, names.items[i]);
        if (!(is_root && strcmp(names.items[i], ".git") == 0) &&
            keep_tree(walk, below, is_nested, err) < 0)
            return -1;
    }
    return 0;
}

static void walk_done(struct salvage_walk *walk)
{
    origins_free(&walk->origins);
    origins_free(&walk->trusting);
    strings_done(&walk->staged);
    undo_set_done(&walk->undo_set);
}

int salvage_files(struct worktree *worktree, const char *writ_home, struct salvage *out,
                  struct error *err)
{
    const struct worktree_layout *layout = worktree_layout(worktree);
    CLEANUP(string_free) char *home = NULL;
    CLEANUP(string_free) char *name = undo_set_name_new("rm");
    if (home_of_user(&home, err) < 0)
        return -1;
    CLEANUP(walk_done)
    struct salvage_walk walk = {
        origins_new(worktree, home, writ_home), origins_new(worktree, home, writ_home),
        .undo_set = {writ_home, layout->root, layout->repo, .name = name}, .kept = &out->files};
    /* A kept file is a link, which takes no room, and a refusal would leave the disk full. */
    walk.undo_set.has_no_limit = disk_is_full(writ_home);
    walk.trusting->made.state = "/dev/null"; /* no notes, so no file is known as a run's */
    walk.knows_staged = worktree_staged(worktree, &walk.staged, err) == 0 &&
                        submodules_list_staged(worktree, &walk.staged, err) == 0;
    if (keep_tree(&walk, layout->root, false, err) < 0) {
        undo_set_discard(&walk.undo_set);
        strings_done(&out->files);
        return -1;
    }
    out->undo_set = walk.undo_set.path ? TAKE(name) : NULL;
    return 0;
}

static void add_if_repositories(const char *state, struct strings *out)
{
    CLEANUP(string_free) char *modules = path_join(state, "git/modules");
    if (layer_may_hold_repository(modules))
        strings_adopt(out, TAKE(modules));
}

void salvage_find_submodules(const char *state, struct strings *out)
{
    struct error none;
    CLEANUP(string_free) char *states = path_join(state, SUBMODULE_STATES);
    CLEANUP(strings_done) struct strings ids = {0};
    add_if_repositories(state, out);
    (void)!directory_list(states, &ids, &none);
    for (size_t i = 0; i < ids.count; i++) {
        CLEANUP(string_free) char *submodule = path_join(states, ids.items[i]);
        add_if_repositories(submodule, out);
    }
}

/* A worker's results may lie in a folder that came by .worktreeinclude. */
static int add_overlays_to_layer(const char *state, struct error *err)
{
    CLEANUP(overlays_done) struct overlays overlays = {0};
    overlays_read(state, &overlays);
    for (const struct overlay *item = overlays.items; item < overlays.items + overlays.count;
         item++) {
        if (!item->is_included || !overlay_has_changes(item))
            continue;
        if (private_layer_adopt(state, item->path, item->upper, err) < 0)
            return -1;
        overlay_drop(item);
    }
    return 0;
}

int salvage_layer(const char *state, const char *writ_home, struct salvage *out, struct error *err)
{
    CLEANUP(string_free) char *from = private_layer_directory(state);
    CLEANUP(strings_done) struct strings names = {0};
    CLEANUP(strings_done) struct strings submodules = {0};
    salvage_find_submodules(state, &submodules);
    if (add_overlays_to_layer(state, err) < 0 || directory_list(from, &names, err) < 0)
        return -1;
    if (names.count == 0 && submodules.count == 0)
        return 0;
    CLEANUP(string_free) char *name = undo_set_name_new("rm");
    CLEANUP(string_free) char *place = xconcat(writ_home, "/" SALVAGED_LAYERS "/", name);
    CLEANUP(string_free) char *to = private_layer_directory(place);
    CLEANUP(string_free) char *shelter = path_join(place, LAYER_SUBMODULES);
    if (directory_make(submodules.count > 0 ? shelter : place, err) < 0)
        return -1;
    if (names.count > 0 && rename(from, to) < 0)
        return error_errno(err, "cannot move the private layer %s to %s", from, to);
    out->layer = TAKE(place);
    for (size_t i = 0; i < submodules.count; i++) {
        CLEANUP(string_free) char *kept = xasprintf("%s/%zu", shelter, i + 1);
        if (rename(submodules.items[i], kept) < 0)
            return error_errno(err, "cannot move %s to %s", submodules.items[i], kept);
    }
    return 0;
}

void salvage_done(struct salvage *salvage)
{
    string_free(&salvage->undo_set);
    strings_done(&salvage->files);
    string_free(&salvage->layer);
}
