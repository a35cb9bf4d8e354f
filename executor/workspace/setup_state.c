#include "executor/workspace/setup_state.h"

#include <fcntl.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "executor/workspace/provision.h"
#include "git/repo/beneath.h"
#include "git/repo/checkout.h"
#include "git/repo/optional.h"
#include "git/repo/stamp.h"
#include "git/repo/tracked.h"
#include "policy/pattern/glob.h"

#define RECORD_FILE "setup"
#define INPUTS_MAX_BYTES ((size_t)64 << 20)

/* A folder or a wildcard stands for tracked files, so that no dependency or product is an input. */
static void list_inputs(const struct strings *patterns, const struct worktree *worktree, int root,
                        struct strings *out, struct strings *unmatched)
{
    CLEANUP(tracked_done) struct tracked tracked = {0};
    for (size_t i = 0; i < patterns->count; i++) {
        CLEANUP(string_free) char *literal = glob_unescape(span_of(patterns->items[i]));
        struct stat status;
        if (beneath_stat(root, literal, &status) && S_ISREG(status.st_mode)) {
            strings_add(out, literal);
            continue;
        }
        if (tracked.count == 0)
            tracked_load(worktree_admin(worktree), worktree_object_format(worktree), &tracked);
        size_t before = out->count;
        for (size_t j = 0; j < tracked.count; j++) {
            const char *path = tracked.paths.data + tracked.files[j].path;
            if (project_paths_match(&(struct strings){&patterns->items[i], 1}, path) &&
                beneath_stat(root, path, &status) && S_ISREG(status.st_mode))
                strings_add(out, path);
        }
        if (unmatched && out->count == before)
            strings_add(unmatched, patterns->items[i]);
    }
    strings_sort_unique(out);
}

int setup_key(const struct project *project, const struct worktree *worktree, char **out,
              struct strings *unmatched, struct error *err)
{
    const char *path = worktree_layout(worktree)->root;
    CLEANUP(fd_close) int root = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        return error_errno(err, "cannot open %s", path);
    CLEANUP(strings_done) struct strings inputs = {0};
    list_inputs(&project->setup.inputs, worktree, root, &inputs, unmatched);

    struct stamp stamp;
    stamp_start(&stamp);
    stamp_add_text(&stamp, project->setup.command);
    stamp_add_list(&stamp, &project->share);
    stamp_add_list(&stamp, &project->env);
    stamp_add_list(&stamp, &project->deny);
    stamp_add_list(&stamp, &inputs);
    size_t room = INPUTS_MAX_BYTES;
    for (size_t i = 0; i < inputs.count; i++) {
        CLEANUP(buf_done) struct buf content = {0};
        if (beneath_read(root, inputs.items[i], room, &content, err) < 0)
            return error_wrap(err, "the inputs of setup, which may have %zu MiB in all",
                              INPUTS_MAX_BYTES >> 20);
        room -= content.len;
        stamp_add(&stamp, (struct span){(const char *)&content.len, sizeof(content.len)});
        stamp_add(&stamp, buf_span(&content));
    }
    *out = stamp_finish(&stamp);
    return 0;
}

static char *record_of(const char *key, enum setup_standing standing)
{
    return xconcat(standing == SETUP_DONE ? "done " : "unshared ", key);
}

int setup_record(const struct worktree *worktree, const char *key, enum setup_standing standing,
                 struct error *err)
{
    CLEANUP(string_free) char *path = path_join(worktree_layout(worktree)->state, RECORD_FILE);
    CLEANUP(string_free) char *record = record_of(key, standing);
    return file_replace(path, span_of(record), FILE_CACHED, err);
}

static bool is_recorded(const struct worktree *worktree, const char *key,
                        enum setup_standing standing)
{
    CLEANUP(string_free) char *record = record_of(key, standing);
    CLEANUP(string_free)
    char *found = checkout_read_line(worktree_layout(worktree)->state, RECORD_FILE, "");
    return optional_equal(found, record);
}

bool setup_applies(const struct project *project, const struct worktree *worktree)
{
    const struct worktree_layout *layout = worktree_layout(worktree);
    return project->setup.command && !optional_equal(layout->root, layout->main);
}

int setup_settle(const struct project *project, struct worktree *worktree, const char *writ_home,
                 char **key, enum setup_standing *out, struct error *err)
{
    if (setup_key(project, worktree, key, NULL, err) < 0)
        return -1;
    *out = SETUP_DONE;
    if (is_recorded(worktree, *key, SETUP_DONE))
        return 0;
    if (provision_adopt_result(worktree, writ_home, *key, err) == 0)
        return setup_record(worktree, *key, SETUP_DONE, err);
    *out = is_recorded(worktree, *key, SETUP_UNSHARED) ? SETUP_UNSHARED : SETUP_NEEDED;
    return err->code == ERR_NOT_FOUND ? 0 : -1;
}
