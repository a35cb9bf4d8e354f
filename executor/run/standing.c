#include "executor/run/standing.h"

#include <fcntl.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "git/manage/manage.h"
#include "git/repo/beneath.h"
#include "git/repo/tracked.h"

static bool may_write(struct path_judge *judge, const char *relative)
{
    CLEANUP(string_free) char *path = path_join(judge->bounds.root, relative);
    return path_judge_decide(judge, ACTION_WRITE, path).effect != EFFECT_DENY;
}

static bool enter_any(const char *path)
{
    (void)path;
    return true;
}

/* What the token may not write is someone else's, and its very name may be none of its business. */
static bool may_have_written(struct path_judge *judge, const char *relative, bool is_directory)
{
    if (may_write(judge, relative))
        return true;
    if (!is_directory)
        return false;
    struct error unread;
    CLEANUP(strings_done) struct strings files = {0};
    CLEANUP(fd_close) int root = open(judge->bounds.root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (beneath_walk(root, relative, enter_any, &files, NULL, &unread) < 0)
        return true;
    for (size_t i = 0; i < files.count; i++)
        if (may_write(judge, files.items[i]))
            return true;
    return false;
}

static void add_files(const struct prepared *prepared, const struct strings *names,
                      struct leftover_work *out)
{
    CLEANUP(tracked_done) struct tracked tracked = {0};
    tracked_load(worktree_admin(prepared->worktree), worktree_object_format(prepared->worktree),
                 &tracked);
    for (size_t i = 0; i < names->count; i++) {
        struct span name = span_of(names->items[i]);
        bool is_directory = text_ends_with(name.data, "/");
        CLEANUP(string_free) char *relative = xstrndup(name.data, name.len - is_directory);
        if (!may_have_written(prepared->plan.judge, relative, is_directory))
            continue;
        strings_add(&out->uncommitted, name.data);
        if (!tracked_find(&tracked, relative))
            strings_add(&out->untracked, name.data);
    }
}

struct leftover_work run_standing(const struct prepared *prepared)
{
    struct leftover_work out = {0};
    if (!worktree_layout(prepared->worktree)->has_git)
        return out;
    struct error err;
    CLEANUP(status_done) struct worktree_status status = {0};
    if (manage_status(prepared->worktree, &status, &err) < 0) {
        out.problem = xstrdup(err.message);
        return out;
    }
    out.branch = status.head.branch ? xstrdup(refs_short_name(status.head.branch)) : NULL;
    out.commit = TAKE(status.head.commit);
    if (status.uncommitted.count > 0)
        add_files(prepared, &status.uncommitted, &out);
    for (size_t i = 0; i < status.unpublished.places.count; i++)
        strings_add(&out.unpublished, refs_short_name(status.unpublished.places.items[i].name));
    return out;
}
