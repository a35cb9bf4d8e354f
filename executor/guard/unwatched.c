#include "executor/guard/unwatched.h"

#include <unistd.h>

#include "base/alloc.h"
#include "base/path.h"
#include "executor/workspace/keeper.h"

/* An empty file in the place of a missing one would break its readers, so these are directories. */
static const char *const directories[] = {".claude", ".codex", ".gemini", ".cursor", ".amp",
                                          ".vscode", ".idea",  ".zed",    ".husky",  ".githooks"};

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

int unwatched_keep_work(struct origins *origins, const char *run, struct error *err)
{
    CLEANUP(keeper_done) struct keeper keeper = keeper_new(origins, run);
    CLEANUP(strings_done) struct strings kept = {0};
    return keeper_keep_tree(&keeper, origins->bounds.root, false, &kept, err);
}

void unwatched_report(const struct plan *before, const struct plan *after,
                      const struct private_layer *layer, const struct caller *caller,
                      struct denials *denials)
{
    static const char reason[] = "it appeared during a run that is denied it, on a backend that "
                                 "cannot watch files; look at it before any tool obeys it";
    for (size_t i = 0; i < after->denied.count; i++) {
        const char *path = after->denied.items[i];
        if (strings_sorted_contain(&before->denied, path) || private_layer_find(layer, path))
            continue;
        const char *relative = path_below(layer->root, path);
        denials_add(denials, "write", relative, reason, false);
        caller_notice(caller, "warning: %s\n  %s", relative, reason);
    }
}
