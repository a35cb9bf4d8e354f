#include "cli/gc/gc.h"

#include <sodium.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/home.h"
#include "base/path.h"
#include "base/system/reserve.h"
#include "cli/kit/output.h"
#include "cli/kit/verb.h"
#include "cli/undo/choice.h"
#include "git/repo/repository.h"

static const struct flag flags[] = {
    {"--kept", FLAG_SWITCH, NULL, "only drop all that `writ undo` has for this worktree"},
    {"--dry-run", FLAG_SWITCH, NULL, "list what would go, and remove nothing"},
    {0},
};

static int collect(struct gc *gc, const struct arguments *arguments, struct error *err)
{
    CLEANUP(string_free) char *place = NULL;
    if (arguments_have(arguments, "--kept")) {
        if (choice_root(arguments, &place, err) < 0)
            return -1;
        CLEANUP(string_free) char *directory = undo_sets_directory(gc->writ_home, place);
        gc_undo_sets(gc, directory, true);
        return 0;
    }

    const char *named = arguments_text(arguments, "--repo");
    CLEANUP(string_free) char *lock_path = path_join(gc->writ_home, "gc.lock");
    CLEANUP(fd_close) int lock = -1;
    if ((repository_find(named ? named : ".", &place, err) < 0 && named) ||
        file_lock(lock_path, &lock, err) < 0)
        return -1;
    gc_files(gc);
    gc_states(gc, place);
    gc_snapshots(gc);
    return 0;
}

static void print_report(const struct gc *gc)
{
    for (size_t i = 0; i < json_array_size(gc->removed); i++) {
        const json_t *entry = json_array_get(gc->removed, i);
        CLEANUP(string_free) char *path = json_to_bytes(json_object_get(entry, "path"));
        output_line(stdout, "%s %s: %s", gc->dry_run ? "Would remove" : "Removed",
                    json_peek_text(entry, "kind"), path);
    }
    if (json_array_size(gc->removed) == 0)
        puts("Nothing to remove.");
    for (size_t i = 0; i < json_array_size(gc->left); i++) {
        const json_t *entry = json_array_get(gc->left, i);
        CLEANUP(string_free) char *path = json_to_bytes(json_object_get(entry, "path"));
        CLEANUP(string_free) char *reason = json_to_bytes(json_object_get(entry, "reason"));
        output_line(stdout, "Left %s", path);
        output_line(stdout, "  %s", reason);
    }
}

static int run(const struct arguments *arguments, struct error *err)
{
    if (arguments_have(arguments, "--worktree") && !arguments_have(arguments, "--kept"))
        return error_set(err, ERR_USAGE, "--worktree goes only with --kept");
    if (sodium_init() < 0)
        return error_set(err, ERR_SYSTEM, "cannot start libsodium");
    CLEANUP(string_free) char *writ_home = NULL;
    if (home_of_writ_prepare(&writ_home, err) < 0)
        return -1;

    struct gc gc = {writ_home, arguments_have(arguments, "--dry-run"), json_array(),
                    .left = json_array()};
    CLEANUP(json_free)
    json_t *document =
        json_pack("{s:b, s:o, s:o}", "dry_run", gc.dry_run, "removed", gc.removed, "left", gc.left);
    if (!gc.dry_run)
        reserve_draw(writ_home);
    if (collect(&gc, arguments, err) < 0)
        return -1;
    if (!output_json(arguments, document))
        print_report(&gc);
    return gc.has_failed ? STATUS_REFUSED : STATUS_DONE;
}

const struct verb verb_gc = {
    .name = "gc",
    .summary = "Remove expired kept files, and what runs and worktrees have left behind",
    .details = "It also runs by itself, about once a day. It removes no unpublished commit.\n",
    .examples = "writ gc --dry-run\n"
                "writ gc --kept --worktree api\n",
    .syntax = {.flags = {flags, choice_flags}},
    .host_only = true,
    .run = run,
};
