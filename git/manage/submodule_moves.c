#include "git/manage/submodule_moves.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "git/manage/branch_move.h"
#include "git/manage/scratch_git.h"
#include "git/manage/submodule_work.h"
#include "git/private/runners.h"
#include "git/private/submodules/submodule_setup.h"
#include "git/private/sync/index.h"
#include "git/repo/beneath.h"
#include "git/repo/changes.h"
#include "git/repo/optional.h"
#include "jail/shared/mount_api.h"

/* Only files that git has are deleted, so ignored ones stay. */
static int clear_files(struct worktree *submodule, void *sources, struct error *err)
{
    CLEANUP(status_done) struct worktree_status status = {0};
    CLEANUP(buf_done) struct buf work = {0};
    if (submodule_status(submodule, modules_find(sources, submodule->module->place), &status, err) <
        0)
        return -1;
    status_describe(&status, &work);
    if (work.len > 0)
        return error_set(err, ERR_CONFLICT, "it holds work%s", buf_text(&work));
    CLEANUP(strings_done) struct strings made = {0};
    if (submodules_list_made(submodule, &made, err) < 0)
        return -1;
    if (made.count > 0)
        return error_set(err, ERR_CONFLICT, "a run has set up a submodule in it");
    CLEANUP(scratch_git_done) struct scratch_git scratch = {0};
    CLEANUP(string_free) char *nothing = NULL;
    if (scratch_git_open(submodule, MOUNT_WRITE, status.head.commit, &scratch, err) < 0 ||
        git_ask(&scratch.git, GIT_ARGS("mktree"), &nothing, err) < 0 ||
        git_run(&scratch.git, GIT_ARGS("update-index", "-q", "--ignore-submodules", "--refresh"),
                (struct git_io){0}, err) < 0)
        return -1;
    return git_run(&scratch.git, GIT_ARGS("read-tree", "-m", "-u", "HEAD", nothing),
                   (struct git_io){0}, err);
}

static size_t count_below(const struct modules *all, const char *directory)
{
    size_t count = 0;
    for (size_t i = 0; i < all->count; i++)
        count += all->items[i].root && path_below(directory, all->items[i].root);
    return count;
}

/* Takes the files and the state of each submodule at or below `directory`, nested ones first. */
static int take_away(struct worktree *top, const char *directory, struct modules *taken,
                     struct error *err)
{
    CLEANUP(modules_done) struct modules sources = {0};
    if (submodules_list_sources(top, &sources, err) < 0)
        return -1;
    for (size_t i = top->modules.count; i-- > 0;) {
        struct module *module = &top->modules.items[i];
        if (!module->root || !path_below(directory, module->root))
            continue;
        CLEANUP(string_free) char *state = submodule_state(top, module);
        CLEANUP(modules_done) struct modules nested = {0};
        if (modules_read(module->admin, "/", module->place, &nested, err) < 0)
            return -1;
        if (nested.count > count_below(taken, module->root))
            return error_set(err, ERR_CONFLICT, "it holds other repositories");
        if (submodule_visit(top, module, clear_files, &sources, err) < 0)
            return -1;
        modules_add(taken, module->place, module->admin, module->root);
        CLEANUP(fd_close) int files = open_without_links(AT_FDCWD, module->root);
        string_free(&module->root);
        if (unlinkat(files, ".git", 0) < 0)
            return error_errno(err, "cannot remove its .git");
        if (tree_remove(state, err) < 0)
            return -1;
    }
    return 0;
}

/* All but the first `count`, outer ones first. */
static void bring_back(struct worktree *top, struct modules *taken, size_t count)
{
    for (size_t i = taken->count; i-- > count;) {
        struct error err;
        if (!taken->items[i].root)
            continue;
        struct module *module = (struct module *)modules_find(&top->modules, taken->items[i].place);
        module->root = TAKE(taken->items[i].root);
        if (submodule_check_out(top, module, &err) < 0)
            state_notice(top, "%s", err.message);
    }
}

int submodules_move_around(struct worktree *top, const struct worktree *checkout,
                           const struct git *host, const struct move_terms *terms,
                           struct branch_move *move, struct error *err)
{
    CLEANUP(changes_done) struct changes changes = {0};
    CLEANUP(modules_done) struct modules taken = {0};
    if (top->modules.count > 0 && changes_between(host, move->old, move->new, &changes, err) < 0)
        return -1;
    for (size_t i = 0; i < changes.count; i++) {
        const struct change *change = &changes.items[i];
        CLEANUP(string_free) char *directory = path_join(checkout->layout.root, change->path);
        size_t before = taken.count;
        if (entry_is_gitlink(change->old) && !entry_is_gitlink(change->new) &&
            take_away(top, directory, &taken, err) < 0) {
            state_notice(top, "the base has dropped a submodule, and its files stay: %s",
                         err->message);
            bring_back(top, &taken, before);
        }
    }
    if (move_with_checkout(checkout, host, terms, move, err) < 0) {
        bring_back(top, &taken, 0);
        return -1;
    }
    for (size_t i = 0; i < taken.count; i++)
        if (taken.items[i].root && tree_remove(taken.items[i].admin, err) < 0)
            state_notice(top, "%s", err->message);
    return 0;
}

struct round {
    struct worktree *top;
    const struct modules *sources;
};

/* Gives why the files may not be moved from the real HEAD, or NULL. */
static const char *find_hindrance(const struct worktree *submodule,
                                  const struct worktree_status *status, const struct git *users)
{
    struct error damaged;
    int private = submodule->private_fd;
    CLEANUP(head_done) struct head mine = {0};
    if (operation_in_progress(private) || operation_in_progress(submodule->admin_fd))
        return "a merge or rebase is under way in it";
    if (status->head.branch ||
        (refs_read_head(private, private, &mine, &damaged) == 0 && mine.branch))
        return "it is on a branch";
    if (!optional_equal(status->working, status->head.commit) ||
        !submodule_has_commit(users, status->head.commit))
        return "another commit was checked out or made in it";
    return NULL;
}

static int catch_up(struct worktree *submodule, void *argument, struct error *err)
{
    const struct round *round = argument;
    struct worktree *top = round->top;
    const char *root = submodule->layout.root;
    const struct module *source = modules_find(round->sources, submodule->module->place);
    CLEANUP(string_free) char *wanted = submodule_recorded(top, root);
    CLEANUP(status_done) struct worktree_status status = {0};
    if ((source && submodule_refresh(submodule, source, err) < 0) ||
        status_find_heads(submodule, &status, err) < 0)
        return -1;
    if (!wanted || optional_equal(wanted, status.head.commit) ||
        optional_equal(wanted, status.working))
        return 0;

    CLEANUP(git_done) struct git host = {0};
    CLEANUP(git_done) struct git users = {0};
    if (runner_host(submodule, &host, err) < 0 ||
        submodule_runner(top, source ? source : submodule->module, &users, err) < 0)
        return -1;
    if (source && !submodule_has_commit(&users, wanted)) {
        submodule_tell_absent(top, root, wanted, "stays as it is");
        return 0;
    }
    const char *hindrance = !source || !submodule_has_commit(&host, wanted)
                                ? "its repository is not a copy of the main checkout's"
                                : find_hindrance(submodule, &status, &users);
    if (hindrance)
        return error_set(err, ERR_CONFLICT, "%s", hindrance);

    CLEANUP(branch_move_done)
    struct branch_move move = {.branch = xstrdup("HEAD"),
                               .source = xstrdup(wanted),
                               .old = xstrdup(status.head.commit),
                               .new = xstrdup(wanted)};
    return submodules_move_around(top, submodule, &host, &(struct move_terms){.may_blend = true},
                                  &move, err);
}

static int catch_up_all(struct worktree *top, struct error *err)
{
    CLEANUP(modules_done) struct modules sources = {0};
    if (index_survey(top, err) < 0 || submodules_list_sources(top, &sources, err) < 0)
        return -1;
    for (size_t i = 0; i < top->modules.count; i++)
        if (top->modules.items[i].root && submodule_visit(top, &top->modules.items[i], catch_up,
                                                          &(struct round){top, &sources}, err) < 0)
            state_notice(top,
                         "not at the commit that the branch records: %s\n  to move it, in a run "
                         "there: git submodule update --recursive",
                         err->message);
    return submodules_list(top, err) < 0 ? -1 : submodules_set_up(top, err);
}

void submodules_catch_up(struct worktree *top)
{
    struct error err;
    if (catch_up_all(top, &err) < 0)
        state_notice(top, "cannot update the submodules of %s: %s", top->layout.root, err.message);
}

void submodules_tell_behind(const struct worktree *top, const struct git *host, const char *old,
                            const char *new)
{
    struct error only_advice_is_lost;
    CLEANUP(changes_done) struct changes changes = {0};
    CLEANUP(strings_done) struct strings paths = {0};
    if (top->modules.count == 0 ||
        changes_between(host, old, new, &changes, &only_advice_is_lost) < 0)
        return;
    for (size_t i = 0; i < changes.count; i++)
        if (entry_is_gitlink(changes.items[i].new))
            strings_add(&paths, changes.items[i].path);
    CLEANUP(buf_done) struct buf names = {0};
    status_name_some(&paths, &names);
    if (paths.count > 0)
        state_notice(top,
                     "the merge records another commit for %s\n  to check it out, in %s: git "
                     "submodule update --init --recursive",
                     buf_text(&names), top->layout.root);
}
