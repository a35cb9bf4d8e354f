#include "executor/workspace/undo/undo.h"

#include <sodium.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/home.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/kit/output.h"
#include "cli/kit/verb.h"
#include "cli/undo/choice.h"
#include "cli/undo/listing.h"

#define MAX_NAMED 10

static const struct flag flags[] = {
    {"--list", FLAG_SWITCH, NULL, "show what is kept, or with RUN its files, and change nothing"},
    {"--to", FLAG_TEXT, "DIR", "copy the files below DIR, and leave the worktree alone"},
    {0},
};

/* Where the files go: --to, or the worktree if it is still at its place. */
static int find_target(const struct stored_set *stored, const char *to, char **out,
                       struct error *err)
{
    const char *root = stored->records[0].path;
    if (to && !to[0])
        return error_set(err, ERR_USAGE, "--to is empty");
    if (to && directory_make(to, err) < 0)
        return -1;
    struct stat status;
    CLEANUP(string_free) char *real = NULL;
    if (file_real_path(to ? to : root, &real, err) == 0 && stat(real, &status) == 0 &&
        S_ISDIR(status.st_mode) && (to || strcmp(real, root) == 0)) {
        *out = TAKE(real);
        return 0;
    }
    if (to)
        return error_set(err, ERR_USAGE, "--to: %s is not a directory", to);
    return error_set(err, ERR_NOT_FOUND,
                     "the worktree %s has been removed or moved\n  make it again first, or get the "
                     "files with: writ undo %s --to DIR",
                     root, path_name(stored->path));
}

static void spell(const struct strings *paths, const char *target, struct strings *out)
{
    for (size_t i = 0; i < paths->count; i++) {
        const char *below = path_below(target, paths->items[i]);
        strings_add(out, below ? below : paths->items[i]);
    }
}

static void print_paths(const char *label, const struct strings *paths)
{
    CLEANUP(buf_done) struct buf names = {0};
    strings_summarize(paths, MAX_NAMED, &names);
    if (paths->count > 0)
        output_line(stdout, "  %s: %s", label, buf_text(&names));
}

static void report(const struct arguments *arguments, const char *name,
                   const struct undo_set *undo_set, const struct undone *undone,
                   const struct error *failure)
{
    CLEANUP(strings_done) struct strings restored = {0};
    CLEANUP(strings_done) struct strings replaced = {0};
    spell(&undone->restored, undo_set->root, &restored);
    spell(&undone->replaced, undo_set->root, &replaced);
    CLEANUP(json_free)
    json_t *document = json_pack(
        "{s:o, s:o, s:o, s:o, s:o, s:I}", "run", json_bytes(name), "root",
        json_bytes(undo_set->root), "restored", json_from_strings(&restored), "replaced",
        json_from_strings(&replaced), "undo", json_bytes(undo_set->path ? undo_set->name : NULL),
        "dropped", (json_int_t)undone->missing);
    if (failure) {
        json_put(document, "error", json_string(error_code_name(failure->code)));
        json_put(document, "message", json_bytes(failure->message));
    }
    if (output_json(arguments, document))
        return;

    bool has_changed = restored.count + undone->directories > 0;
    output_line(stdout, "%s %s in %s.",
                !has_changed ? "Changed nothing for"
                : failure    ? "Undid part of"
                             : "Undid",
                name, undo_set->root);
    print_paths("put back", &restored);
    print_paths("replaced, and kept", &replaced);
    if (undone->missing > 0)
        printf("  no longer kept: %zu file%s that git or a package manager can bring back\n",
               undone->missing, output_plural(undone->missing));
    if (undone->left_moved > 0)
        printf("  not copied: what the run only moved; see: writ undo --list %s\n", name);
    if (undo_set->path)
        printf("  to get back what this replaced or moved, run: writ undo %s\n", undo_set->name);
    fflush(stdout);
}

static int put_back(const struct arguments *arguments, const char *writ_home,
                    const struct stored_set *stored, struct error *err)
{
    const char *to = arguments_text(arguments, "--to");
    CLEANUP(string_free) char *target = NULL;
    if (find_target(stored, to, &target, err) < 0)
        return -1;
    if (!to && stored_set_is_open(stored))
        fputs("writ: warning: that run is still live, and may change the files again\n", stderr);

    CLEANUP(string_free) char *name = undo_set_name_new(CHOICE_UNDO_KIND);
    CLEANUP(undo_set_done)
    struct undo_set undo_set = {writ_home, target, stored->records[0].other, name,
                                .has_no_limit = true};
    CLEANUP(undone_done) struct undone undone = {0};
    int result = undo_restore(stored, to ? target : NULL, &undo_set, &undone, err);
    if (result < 0)
        error_format(err, err->code,
                     "%s\n  %zu path%s failed and can still be had; mend that and repeat this, or "
                     "use --to DIR",
                     err->message, undone.failed, output_plural(undone.failed));
    else if (!to)
        stored_set_mark_undone(stored);
    report(arguments, path_name(stored->path), &undo_set, &undone, result < 0 ? err : NULL);
    return result < 0 ? output_failure(err, false) : STATUS_DONE;
}

static int run(const struct arguments *arguments, struct error *err)
{
    const char *name = arguments->operands.count ? arguments->operands.items[0] : NULL;
    bool lists = arguments_have(arguments, "--list");
    if (lists && arguments_have(arguments, "--to"))
        return error_set(err, ERR_USAGE, "--list and --to do not go together");
    if (sodium_init() < 0)
        return error_set(err, ERR_SYSTEM, "cannot start libsodium");
    CLEANUP(string_free) char *writ_home = NULL;
    if (home_of_writ_prepare(&writ_home, err) < 0)
        return -1;

    if (lists && !name) {
        CLEANUP(undo_sets_done) struct undo_sets undo_sets = {0};
        if (choice_undo_sets(arguments, writ_home, &undo_sets, err) < 0)
            return -1;
        listing_print_undo_sets(arguments, &undo_sets);
        return STATUS_DONE;
    }
    CLEANUP(stored_set_done) struct stored_set stored = {0};
    if ((name ? choice_named(arguments, writ_home, name, &stored, err)
              : choice_latest(arguments, writ_home, &stored, err)) < 0)
        return -1;
    if (!lists)
        return put_back(arguments, writ_home, &stored, err);
    listing_print_files(arguments, &stored);
    return STATUS_DONE;
}

const struct verb verb_undo = {
    .name = "undo",
    .summary = "Put back the files that a run overwrote, removed or moved",
    .details = "RUN may be the start of an id, from any worktree. The default is the latest run\n"
               "here that took something that git does not have. Whatever is replaced is kept.\n",
    .examples = "writ undo --list\n"
                "writ undo\n"
                "writ undo 7f3a --to /tmp/rescued\n",
    .syntax = {"[RUN]", 0, 1, .flags = {flags, choice_flags}},
    .host_only = true,
    .run = run,
};
