#include "git/manage/existing.h"

#include <fcntl.h>
#include <string.h>
#include <time.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "git/private/setup/settings.h"
#include "git/private/submodules/submodules.h"
#include "git/publish/intent.h"
#include "git/repo/beneath.h"
#include "git/repo/git.h"
#include "git/repo/optional.h"

#define IDLE_PATIENCE_MS 3000

static int read_checkouts(const struct worktree_options *options, struct checkouts *all,
                          struct error *err)
{
    if (state_read_checkouts(options, all, err) < 0)
        return -1;
    if (!all->items[0].admin)
        return error_set(err, ERR_USAGE, "%s is not a git repository; name one with --repo",
                         options->repo);
    return 0;
}

static int list_gone(const struct checkouts *all, const char *writ_home, struct strings *out,
                     struct error *err)
{
    CLEANUP(string_free) char *states = path_join(writ_home, "worktrees");
    CLEANUP(string_free) char *admins = path_join(all->items[0].admin, "worktrees");
    CLEANUP(strings_done) struct strings ids = {0};
    if (directory_list(states, &ids, err) < 0)
        return -1;
    strings_sort_unique(&ids);
    for (size_t i = 0; i < ids.count; i++) {
        CLEANUP(string_free) char *state = path_join(states, ids.items[i]);
        CLEANUP(record_done) struct record record = {0};
        struct error ignored;
        if (record_load(state, &record, &ignored) < 0 || !record.admin ||
            !path_below(admins, record.admin))
            continue;
        CLEANUP(string_free) char *current = state_read_id(record.admin);
        if (!optional_equal(current, ids.items[i]))
            strings_adopt(out, xasprintf("%s@%s", path_name(record.admin), ids.items[i]));
    }
    return 0;
}

int worktree_list_names(const struct worktree_options *options, struct strings *out,
                        struct error *err)
{
    CLEANUP(checkouts_done) struct checkouts all = {0};
    if (read_checkouts(options, &all, err) < 0)
        return -1;
    for (size_t i = 0; i < all.count; i++)
        if (!strings_contain(out, all.items[i].name))
            strings_add(out, all.items[i].name);
    return list_gone(&all, options->writ_home, out, err);
}

/* Stands the main checkout in for a worktree that is gone. */
static int adopt_gone(struct worktree *worktree, const struct worktree_options *options,
                      struct error *err)
{
    struct checkouts *all = &worktree->checkouts;
    CLEANUP(strings_done) struct strings gone = {0};
    if (list_gone(all, options->writ_home, &gone, err) < 0)
        return -1;
    if (!strings_contain(&gone, options->name))
        return error_set(err, ERR_NOT_FOUND,
                         "%s has no worktree called \"%s\"\n  see: writ worktree list",
                         options->repo, options->name);
    const struct checkout stand_in = {xstrdup(options->name), xstrdup(all->items[0].root),
                                      xstrdup(all->items[0].admin)};
    *APPEND(all->items, all->count) = stand_in;
    worktree->id = xstrdup(strrchr(options->name, '@') + 1);
    return 0;
}

int worktree_open_existing(const struct worktree_options *options, struct worktree **out,
                           struct error *err)
{
    CLEANUP(worktree_close) struct worktree *worktree = worktree_new(options);
    struct checkouts *all = &worktree->checkouts;
    if (read_checkouts(options, all, err) < 0 ||
        (!checkouts_find(all, options->name) && adopt_gone(worktree, options, err) < 0))
        return -1;
    worktree_tie(worktree, checkouts_find(all, options->name));
    if (state_open(worktree, options->writ_home, err) < 0)
        return -1;
    *out = TAKE(worktree);
    return 0;
}

enum worktree_kind worktree_kind(const struct worktree *worktree)
{
    if (worktree->top)
        return worktree->module->root ? worktree_kind(worktree->top) : WORKTREE_MISSING;
    if (strcmp(worktree->admin, worktree->common) == 0)
        return strcmp(worktree->name, ".") == 0 ? WORKTREE_MAIN : WORKTREE_GONE;
    CLEANUP(string_free) char *admin = NULL;
    struct error ignored;
    bool leads_back = checkout_admin(worktree->layout.root, &admin, &ignored) == 0 &&
                      optional_equal(admin, worktree->admin);
    return leads_back ? WORKTREE_LINKED : WORKTREE_MISSING;
}

struct locked_step {
    int (*step)(struct worktree *worktree, void *argument, struct error *err);
    void *argument;
};

static int prepare_and_step(struct worktree *worktree, void *argument, struct error *err)
{
    const struct locked_step *task = argument;
    if (settings_update(worktree, err) < 0 || submodules_list(worktree, err) < 0 ||
        (worktree_kind(worktree) != WORKTREE_GONE && intent_settle(worktree, err) < 0))
        return -1;
    return task->step(worktree, task->argument, err);
}

int worktree_locked(struct worktree *worktree,
                    int (*step)(struct worktree *worktree, void *argument, struct error *err),
                    void *argument, struct error *err)
{
    return state_locked(worktree, prepare_and_step, &(struct locked_step){step, argument}, err);
}

int worktree_require_idle(const struct worktree *worktree, struct error *err)
{
    if (!state_is_live(worktree))
        return 0;
    return error_set(err, ERR_CONFLICT,
                     "a run is live in %s\n  wait for it, or end it: writ ps, then writ kill RUN",
                     worktree->layout.root);
}

static int require_idle_locked(struct worktree *worktree, void *unused, struct error *err)
{
    (void)unused;
    return worktree_require_idle(worktree, err);
}

int worktree_await_idle(struct worktree *worktree, struct error *err)
{
    int64_t deadline_ms = clock_steady_ms() + IDLE_PATIENCE_MS;
    while (state_locked(worktree, require_idle_locked, NULL, err) < 0) {
        if (err->code != ERR_CONFLICT || clock_steady_ms() > deadline_ms)
            return -1;
        nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
    }
    return 0;
}

bool operation_in_progress(int git_directory)
{
    for (const char *const *name = GIT_ARGS("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD",
                                            "rebase-merge", "rebase-apply");
         *name; name++)
        if (beneath_has(git_directory, *name))
            return true;
    return false;
}
