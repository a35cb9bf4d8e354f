/* The snapshots of dependency folders and of setups' results. */
#include "executor/workspace/inherit/snapshots.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "cli/gc/gc.h"
#include "executor/workspace/inherit/inheritor.h"

/* Adds the name of the snapshot that `path` lies in. */
static void add_name(const char *store, const char *path, struct strings *out)
{
    const char *below = path_below(store, path);
    if (below)
        strings_add_span(out, (struct span){below, strcspn(below, "/")});
}

static void list_used(struct gc *gc, const char *store, struct strings *out)
{
    CLEANUP(strings_done) struct strings states = {0};
    CLEANUP(overlays_done) struct overlays overlays = {0};
    gc_list(gc, gc->writ_home, "worktrees", &states);
    for (size_t i = 0; i < states.count; i++) {
        CLEANUP(string_free)
        char *result = link_read(states.items[i], INHERIT_DIRECTORY "/" INHERITOR_RESULT);
        if (result)
            strings_add(out, result);
        overlays_read(states.items[i], &overlays);
        for (size_t j = 0; j < overlays.count; j++)
            add_name(store, overlays.items[j].lower, out);
    }
}

static void collect_store(struct gc *gc, const char *store)
{
    CLEANUP(string_free) char *lock_path = path_join(store, SNAPSHOTS_LOCK);
    CLEANUP(fd_close) int lock = open(lock_path, O_RDONLY | O_CLOEXEC);
    if (lock < 0 || flock(lock, LOCK_EX | LOCK_NB) < 0)
        return;
    CLEANUP(strings_done) struct strings paths = {0};
    CLEANUP(strings_done) struct strings kept = {0};
    CLEANUP(strings_done) struct strings snapshots = {0};
    gc_list(gc, store, NULL, &paths);
    list_used(gc, store, &kept);
    for (size_t i = 0; i < paths.count; i++) {
        CLEANUP(string_free) char *current = link_read(store, path_name(paths.items[i]));
        CLEANUP(string_free) char *target = current ? path_join(store, current) : NULL;
        if (!current && strcmp(paths.items[i], lock_path) != 0)
            strings_add(&snapshots, paths.items[i]);
        else if (current && !gc_is_older(target, GC_SNAPSHOT_DAYS))
            strings_add(&kept, current);
    }
    strings_sort_unique(&kept);
    for (size_t i = 0; i < snapshots.count; i++) {
        if (strings_sorted_contain(&kept, path_name(snapshots.items[i])))
            continue;
        if (!gc->dry_run)
            snapshot_withdraw(snapshots.items[i]);
        gc_remove(gc, "snapshot", snapshots.items[i]);
    }
}

void gc_snapshots(struct gc *gc)
{
    CLEANUP(strings_done) struct strings stores = {0};
    gc_list(gc, gc->writ_home, SNAPSHOTS_DIRECTORY, &stores);
    for (size_t i = 0; i < stores.count; i++)
        collect_store(gc, stores.items[i]);
}
