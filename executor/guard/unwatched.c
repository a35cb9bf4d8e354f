#include "executor/guard/unwatched.h"

#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/path.h"
#include "executor/workspace/undo/quota.h"
#include "executor/workspace/undo/recorder.h"

#define UNDO_SET_BEFORE "before-"

/* An empty file in the place of a missing one would break its readers, so these are directories. */
static const char *const directories[] = {".claude", ".codex", ".gemini", ".cursor", ".amp",
                                          ".vscode", ".idea",  ".zed",    ".husky",  ".githooks"};

void unwatched_list_directories(const char *root, struct strings *out)
{
    for (size_t i = 0; i < COUNT(directories); i++)
        strings_adopt(out, path_join(root, directories[i]));
}

int unwatched_prepare_layer(struct path_judge *judge, struct private_layer *layer,
                            struct error *err)
{
    if (access(layer->root, W_OK) < 0)
        return 0;
    for (size_t i = 0; i < COUNT(directories); i++) {
        struct statx file;
        CLEANUP(string_free) char *path = path_join(layer->root, directories[i]);
        if (path_judge_decide(judge, ACTION_WRITE, path).only_obeyed &&
            (!origins_stat(path, &file) || S_ISDIR(file.stx_mode)) &&
            private_layer_add(layer, path, S_IFDIR | 0755, err) < 0)
            return -1;
    }
    return 0;
}

int unwatched_keep_work(struct origins *origins, const struct plan *plan, const char *run,
                        struct error *err)
{
    CLEANUP(string_free) char *name = xasprintf(UNDO_SET_BEFORE "%s", run);
    CLEANUP(undo_recorder_done) struct undo_recorder recorder = undo_recorder_new(origins, name);
    return undo_recorder_keep_tree(&recorder, origins->bounds.root, &plan->denied, err);
}

static bool is_earlier(struct timespec one, struct timespec other)
{
    return one.tv_sec != other.tv_sec ? one.tv_sec < other.tv_sec : one.tv_nsec < other.tv_nsec;
}

static bool is_unchanged(const struct stored_set *before, const struct kept *record)
{
    struct stat now;
    struct stat copy;
    CLEANUP(string_free) char *kept = stored_set_file(before, record);
    return lstat(record->path, &now) == 0 && lstat(kept, &copy) == 0 &&
           now.st_size == copy.st_size && is_earlier(now.st_ctim, copy.st_ctim) &&
           (S_ISLNK(now.st_mode) || memcmp(&now.st_mtim, &copy.st_mtim, sizeof(now.st_mtim)) == 0);
}

int unwatched_sift_work(struct origins *origins, const char *run, struct error *err)
{
    const struct path_bounds *bounds = &origins->bounds;
    CLEANUP(string_free) char *undo_sets = undo_sets_directory(bounds->writ_home, bounds->root);
    CLEANUP(string_free) char *path = xasprintf("%s/" UNDO_SET_BEFORE "%s", undo_sets, run);
    CLEANUP(undo_recorder_done) struct undo_recorder recorder = undo_recorder_new(origins, run);
    CLEANUP(stored_set_done) struct stored_set before = {0};
    if (!stored_set_read(path, &before))
        return 0;
    for (size_t i = 0; i < before.count; i++) {
        const struct kept *record = &before.records[i];
        if (kept_has_file(record) && !is_unchanged(&before, record) &&
            undo_set_adopt(&recorder.undo_set, &before, record, err) < 0)
            return -1;
    }
    stored_set_remove(&before);
    return 0;
}

void unwatched_report(const struct plan *before, const struct plan *after,
                      const struct private_layer *layer, const struct caller *caller,
                      struct denials *denials)
{
    static const char reason[] = "it appeared during a run that is denied it, on a backend that "
                                 "cannot watch files; look at it before any tool obeys it";
    for (size_t i = 0; i < after->denied.count; i++) {
        const char *path = after->denied.items[i];
        const char *relative = path_below(layer->root, path);
        if (strings_sorted_contain(&before->denied, path) || private_layer_find(layer, path) ||
            denials_contain(denials, "write", relative))
            continue;
        denials_add(denials, "write", relative, reason, false);
        caller_notice(caller, "warning: %s\n  %s", relative, reason);
    }
}
