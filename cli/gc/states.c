/* Worktrees' state directories, and the refs that belong to them. */
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "cli/gc/gc.h"
#include "executor/workspace/layer/layer_listing.h"
#include "executor/workspace/layer/private_layer.h"
#include "executor/workspace/undo/salvage.h"
#include "executor/workspace/undo/undo_set.h"
#include "git/manage/stale_refs.h"
#include "git/publish/leftovers.h"
#include "git/repo/checkout.h"

/* In a state. Its age is how long the worktree has been missed. */
#define MISSED "missed"

static bool drop_refs(struct gc *gc, const char *repo, const char *id)
{
    struct error err;
    CLEANUP(strings_done) struct strings names = {0};
    struct worktree_options options = {.repo = repo, .writ_home = gc->writ_home};
    if (stale_refs_drop(&options, id, gc->dry_run, &names, &err) < 0) {
        gc_note_failure(gc, repo, &err);
        return false;
    }
    for (size_t i = 0; i < names.count; i++) {
        CLEANUP(string_free) char *path = xconcat(repo, "/.git/", names.items[i]);
        gc_note_removed(gc, "ref", path);
    }
    return true;
}

static void collect_notes(struct gc *gc, const char *state, const char *directory)
{
    CLEANUP(strings_done) struct strings paths = {0};
    gc_list(gc, state, directory, &paths);
    for (size_t i = 0; i < paths.count; i++)
        if (gc_is_older(paths.items[i], GC_NOTE_DAYS))
            gc_remove(gc, "note", paths.items[i]);
}

/* Content loses its label when the directory that it was mounted in has gone. */
static void collect_unlabelled(struct gc *gc, const char *state)
{
    CLEANUP(string_free) char *directory = private_layer_directory(state);
    CLEANUP(strings_done) struct strings paths = {0};
    gc_list(gc, directory, NULL, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        const char *name = path_name(paths.items[i]);
        CLEANUP(string_free) char *label = xasprintf("%.*s.at", (int)strcspn(name, "."), name);
        if (checkout_has(directory, label) || !gc_is_older(paths.items[i], UNDO_SET_DAYS))
            continue;
        if (layer_may_hold_repository(paths.items[i]))
            gc_note_left(gc, paths.items[i], "it holds a repository whose directory has gone");
        else
            gc_remove(gc, "private layer", paths.items[i]);
    }
}

/* The first pass that misses the worktree starts the count, and one that finds it ends it. */
static bool is_long_gone(const struct gc *gc, const char *state, enum whereabouts whereabouts)
{
    CLEANUP(string_free) char *mark = path_join(state, MISSED);
    if (!gc->dry_run && whereabouts == WHEREABOUTS_PRESENT)
        unlink(mark);
    else if (!gc->dry_run)
        (void)!mknod(mark, S_IFREG | 0600, 0);
    return whereabouts != WHEREABOUTS_PRESENT &&
           gc_is_older(mark,
                       whereabouts == WHEREABOUTS_REMOVED ? GC_REMOVED_DAYS : GC_UNREACHABLE_DAYS);
}

static const char *reason_to_keep(const char *state, const struct leftover *leftover)
{
    CLEANUP(string_free) char *layer = private_layer_directory(state);
    if (leftover->may_hold_commits)
        return "its worktree is gone, but it may hold unpublished commits; see: writ worktree list";
    CLEANUP(strings_done) struct strings submodules = {0};
    salvage_find_submodules(state, &submodules);
    if (layer_may_hold_repository(layer) || submodules.count > 0)
        return "its worktree is gone, but its private layer holds a repository";
    return checkout_has(state, "aside") ? "its worktree is gone, but it has files in aside/" : NULL;
}

static void collect_orphan(struct gc *gc, const char *state, const struct leftover *leftover)
{
    const char *reason = reason_to_keep(state, leftover);
    if (reason) {
        gc_note_left(gc, state, reason);
        return;
    }
    if (leftover->whereabouts == WHEREABOUTS_REMOVED &&
        !drop_refs(gc, leftover->repo, path_name(state)))
        return;
    /* The bulk goes first, while the record still tells a later pass what this is. */
    struct error reported_below;
    CLEANUP(string_free) char *home = path_join(state, "home");
    if (!gc->dry_run)
        (void)!tree_remove(home, &reported_below);
    gc_remove(gc, "state", state);
}

static void collect_state(struct gc *gc, const char *state, struct strings *repos)
{
    CLEANUP(leftover_done) struct leftover leftover = {0};
    leftover_read(state, &leftover);
    if (leftover.repo)
        strings_add(repos, leftover.repo);
    bool is_orphan = is_long_gone(gc, state, leftover.whereabouts);

    /* Each live run holds this lock, shared. */
    CLEANUP(fd_close) int lock = open(state, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (lock < 0 || flock(lock, LOCK_EX | LOCK_NB) < 0)
        return;
    if (is_orphan) {
        collect_orphan(gc, state, &leftover);
        return;
    }
    collect_notes(gc, state, "expected");
    collect_notes(gc, state, "run-guards");
    collect_unlabelled(gc, state);
}

void gc_states(struct gc *gc, const char *repo)
{
    CLEANUP(strings_done) struct strings states = {0};
    CLEANUP(strings_done) struct strings repos = {0};
    if (repo)
        strings_add(&repos, repo);
    gc_list(gc, gc->writ_home, "worktrees", &states);
    for (size_t i = 0; i < states.count; i++)
        collect_state(gc, states.items[i], &repos);
    strings_sort_unique(&repos);
    for (size_t i = 0; i < repos.count; i++)
        drop_refs(gc, repos.items[i], NULL);
}
