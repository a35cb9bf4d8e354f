/* What runs leave in $WRIT_HOME outside their worktrees' states. */
#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/system/unix_socket.h"
#include "cli/gc/gc.h"
#include "executor/gateway/inquiries.h"
#include "executor/protocol/run_log.h"
#include "executor/session/place.h"
#include "executor/workspace/layer/layer_listing.h"
#include "executor/workspace/undo/quota.h"
#include "executor/workspace/undo/salvage.h"
#include "executor/workspace/undo/undo_set.h"

/* False if it stays. */
static bool collect_undo_set(struct gc *gc, const char *path, bool all)
{
    CLEANUP(stored_set_done) struct stored_set stored = {0};
    if (!stored_set_read(path, &stored)) {
        /* Its maker or its remover was killed. */
        bool is_old = gc_is_older(path, UNDO_SET_DAYS);
        if (is_old)
            gc_remove(gc, "kept files", path);
        return is_old;
    }
    if (!all && !stored_set_is_expired(&stored))
        return false;
    if (gc->dry_run ? stored_set_is_open(&stored) : !stored_set_remove(&stored)) {
        gc_note_left(gc, path, "its run is live");
        return false;
    }
    gc_remove(gc, "kept files", path);
    return true;
}

void gc_undo_sets(struct gc *gc, const char *directory, bool all)
{
    bool is_unused = gc_is_older(directory, UNDO_SET_DAYS);
    CLEANUP(strings_done) struct strings paths = {0};
    gc_list(gc, directory, NULL, &paths);
    for (size_t i = 0; i < paths.count; i++)
        if (strcmp(path_name(paths.items[i]), UNDO_SETS_USAGE) != 0)
            is_unused &= collect_undo_set(gc, paths.items[i], all);
    if (is_unused && !gc->dry_run)
        undo_sets_remove_empty(directory);
}

static bool may_listen(const char *path)
{
    struct error ignored;
    CLEANUP(fd_close) int fd = unix_socket_connect(path, &ignored);
    return fd >= 0 || (errno != ECONNREFUSED && errno != ENOENT);
}

/* Each run listens at one of these for as long as it lasts. `name` starts with its id. */
static bool may_be_live(const struct gc *gc, const char *name)
{
    CLEANUP(string_free) char *run = xstrndup(name, strcspn(name, "."));
    CLEANUP(string_free) char *gateway = inquiries_path(gc->writ_home, run);
    CLEANUP(string_free) char *log = run_log_path(gc->writ_home, run, RUN_LOG_SOCKET);
    return may_listen(gateway) || may_listen(log);
}

static void collect_session(struct gc *gc, const char *path)
{
    CLEANUP(string_free) char *socket = path_join(path, SESSION_SOCKET);
    if (gc_is_older(path, GC_LOG_DAYS) && !may_listen(socket))
        gc_remove(gc, "session", path);
}

static void collect_of_runs(struct gc *gc, const char *directory, const char *kind, int days)
{
    CLEANUP(strings_done) struct strings paths = {0};
    gc_list(gc, gc->writ_home, directory, &paths);
    for (size_t i = 0; i < paths.count; i++)
        if (gc_is_older(paths.items[i], days) && !may_be_live(gc, path_name(paths.items[i])))
            gc_remove(gc, kind, paths.items[i]);
}

static void collect_swarm(struct gc *gc, const char *path)
{
    CLEANUP(strings_done) struct strings logs = {0};
    bool is_old = gc_is_older(path, GC_LOG_DAYS);
    if (is_old)
        gc_list(gc, path, NULL, &logs);
    for (size_t i = 0; i < logs.count; i++)
        is_old &= gc_is_older(logs.items[i], GC_LOG_DAYS);
    if (is_old)
        gc_remove(gc, "log", path);
}

static void collect_layer(struct gc *gc, const char *path)
{
    if (!gc_is_older(path, UNDO_SET_DAYS))
        return;
    if (layer_may_hold_repository(path))
        gc_note_left(gc, path, "it holds a repository that was made in a removed worktree");
    else
        gc_remove(gc, "private layer", path);
}

static void collect_expired(struct gc *gc, const char *directory)
{
    gc_undo_sets(gc, directory, false);
}

static void collect_each(struct gc *gc, const char *directory,
                         void (*collect)(struct gc *gc, const char *path))
{
    CLEANUP(strings_done) struct strings paths = {0};
    gc_list(gc, gc->writ_home, directory, &paths);
    for (size_t i = 0; i < paths.count; i++)
        collect(gc, paths.items[i]);
}

void gc_files(struct gc *gc)
{
    collect_each(gc, UNDO_SETS, collect_expired);
    collect_each(gc, SALVAGED_LAYERS, collect_layer);
    collect_each(gc, "swarms", collect_swarm);
    collect_each(gc, SESSIONS, collect_session);
    collect_of_runs(gc, RUN_LOGS, "log", GC_LOG_DAYS);
    collect_of_runs(gc, "gateways", "socket", GC_SOCKET_DAYS);
}
