/* Removing a worktree. Commits and files are made safe before the first file goes. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "git/keyed/filter.h"
#include "git/manage/manage.h"
#include "git/manage/submodule_work.h"
#include "git/private/runners.h"
#include "git/repo/optional.h"
#include "git/repo/real_refs.h"

struct removal_request {
    bool force;
    struct rescuer rescuer;
    struct removal *removal;
};

static int check_removable(const struct worktree *worktree, struct error *err)
{
    if (worktree_kind(worktree) == WORKTREE_MAIN)
        return error_set(err, ERR_CONFLICT, "it is the main checkout");
    for (size_t i = 0; worktree_kind(worktree) == WORKTREE_LINKED && i < worktree->checkouts.count;
         i++) {
        const char *other = worktree->checkouts.items[i].root;
        const char *below = path_below(worktree->layout.root, other);
        if (below && below[0] && checkout_has(other, ".git"))
            return error_set(err, ERR_CONFLICT, "the checkout %s lies inside it", other);
    }
    return worktree_require_idle(worktree, err);
}

static int check_nothing_lost(const struct worktree *worktree, const struct worktree_status *status,
                              struct error *err)
{
    CLEANUP(buf_done) struct buf work = {0};
    status_describe(status, &work);
    if (!status->merged && status->base.branch)
        buf_printf(&work, "\n  unmerged: %" PRId64 " commit%s that %s lacks", status->ahead,
                   status->ahead == 1 ? "" : "s", refs_short_name(status->base.branch));
    else if (!status->merged)
        buf_add_text(&work, "\n  unmerged: it has no base to compare with");
    if (worktree_kind(worktree) != WORKTREE_GONE && keyed_holds_key(worktree))
        buf_add_text(&work, "\n  key: git-crypt's, which is not kept; see `git-crypt export-key`");
    if (worktree_kind(worktree) != WORKTREE_GONE && checkout_has(worktree->admin, "locked"))
        buf_add_text(&work, "\n  locked: by `git worktree lock`");
    if (work.len == 0)
        return 0;
    return error_set(
        err, ERR_CONFLICT,
        "work would be lost%s\n  --force removes it all the same, and keeps its files for "
        "`writ undo` and its commits under refs/writ/kept/",
        buf_text(&work));
}

static void keep(const struct worktree *worktree, const char *place, const char *commit,
                 struct buf *commands, struct removal *removal)
{
    CLEANUP(string_free) char *name = unpublished_kept_name(worktree, commit);
    for (size_t i = 0; i < removal->kept.count; i++)
        if (strcmp(removal->kept.items[i].name, name) == 0)
            return;
    buf_printf(commands, "update %s %s\n", name, commit);
    refs_add(&removal->kept, name, place);
}

static int apply(const struct git *host, const struct buf *commands, struct error *err)
{
    return git_run(host, GIT_ARGS("update-ref", "--no-deref", "--stdin"),
                   (struct git_io){.input = buf_span(commands)}, err);
}

static int keep_commits(const struct worktree *worktree, const struct git *host,
                        struct removal *removal, struct error *err)
{
    const struct worktree_status *status = &removal->status;
    const struct refs *places = &status->unpublished.places;
    CLEANUP(buf_done) struct buf commands = {0};
    for (size_t i = 0; i < status->unpublished.own_count; i++) {
        if (unpublished_import(worktree, host, places->items[i].value, err) < 0)
            return error_set(err, ERR_CONFLICT,
                             "the commits on %s cannot be kept: %s\n  to give them up, delete %s",
                             places->items[i].name, err->message, worktree->private);
        keep(worktree, places->items[i].name, places->items[i].value, &commands, removal);
    }
    if (places->count > status->unpublished.own_count &&
        submodules_keep_work(worktree, &removal->kept, err) < 0)
        return -1;
    if (!status->merged && (removal->deleted_branch || !status->head.branch))
        keep(worktree, "unmerged", status->head.commit, &commands, removal);
    return commands.len > 0 ? apply(host, &commands, err) : 0;
}

static bool may_hold_pins(const char *path)
{
    return path_below(path, "refs/writ/keep") || path_below("refs/writ/keep", path);
}

static int delete_refs(const struct worktree *worktree, const struct git *host,
                       const struct removal *removal, struct error *err)
{
    CLEANUP(refs_done) struct refs real = {0};
    CLEANUP(buf_done) struct buf commands = {0};
    CLEANUP(string_free) char *pins = path_join("refs/writ/keep", worktree->id);
    if (real_refs_read(&worktree->checkouts, may_hold_pins, &real, err) < 0)
        return -1;
    for (size_t i = 0; i < real.count; i++)
        if (path_below(pins, real.items[i].name))
            buf_printf(&commands, "delete %s\n", real.items[i].name);
    if (removal->deleted_branch)
        buf_printf(&commands, "delete %s %s\n", removal->deleted_branch,
                   removal->status.head.commit);
    return apply(host, &commands, err);
}

/* Only a directory that leads back to this repository is known to be the worktree's. */
static int delete_checkout(const struct worktree *worktree, struct error *err)
{
    const char *root = worktree->layout.root;
    enum worktree_kind kind = worktree_kind(worktree);
    if (kind == WORKTREE_GONE)
        return 0;
    if (kind == WORKTREE_LINKED && tree_remove(root, err) < 0)
        return -1;
    if (checkout_has(root, "."))
        state_notice(worktree, "%s is left as it is, since it is no longer a checkout", root);
    CLEANUP(fd_close) int lock = state_lock_repository(worktree->common, err);
    return lock < 0 ? -1 : tree_remove(worktree->admin, err);
}

static int delete_state(struct worktree *worktree, struct removal *removal, struct error *err)
{
    const char *state = worktree->layout.state;
    if (checkout_has(state, "aside")) {
        CLEANUP(string_free) char *old = path_join(state, "aside");
        CLEANUP(string_free) char *undo_set = checkout_resolve(state, "../../aside");
        removal->aside = path_join(undo_set, worktree->id);
        if (directory_make(undo_set, err) < 0)
            return -1;
        if (rename(old, removal->aside) < 0)
            return error_errno(err, "cannot move %s to %s", old, removal->aside);
    }
    worktree->cache_changed = false;
    return tree_remove(state, err);
}

static int begin_deleting(const struct worktree *worktree, struct removal *removal,
                          struct git *host, struct error *err)
{
    const struct head *head = &removal->status.head;
    CLEANUP(string_free) char *ours = xasprintf(REFS_BRANCHES "writ/%s", worktree->name);
    if (head->commit && optional_equal(head->branch, ours))
        removal->deleted_branch = TAKE(ours);
    if (runner_host(worktree, host, err) < 0)
        return -1;
    manifest_set_variable(&host->manifest, "GIT_DIR", worktree->common);
    return 0;
}

static int delete_all(struct worktree *worktree, const struct git *host, struct removal *removal,
                      struct error *err)
{
    if (delete_checkout(worktree, err) < 0 || delete_refs(worktree, host, removal, err) < 0)
        return -1;
    return delete_state(worktree, removal, err);
}

static int remove_locked(struct worktree *worktree, void *argument, struct error *err)
{
    const struct removal_request *request = argument;
    struct removal *removal = request->removal;
    const struct worktree_status *status = &removal->status;
    if (check_removable(worktree, err) < 0 ||
        (request->force && request->rescuer.make_room(request->rescuer.context, worktree, err) < 0))
        return -1;
    if (status_with_submodules(worktree, &removal->status, err) < 0) {
        if (!request->force || !status->commits_known)
            return -1;
        state_notice(worktree, "%s", err->message);
    }
    if (status_compare(worktree, &removal->status, err) < 0 ||
        (!request->force && check_nothing_lost(worktree, status, err) < 0))
        return -1;

    CLEANUP(git_done) struct git host = {0};
    if (begin_deleting(worktree, removal, &host, err) < 0 ||
        keep_commits(worktree, &host, removal, err) < 0 ||
        request->rescuer.rescue(request->rescuer.context, worktree, err) < 0)
        return -1;
    return delete_all(worktree, &host, removal, err);
}

static int discard_locked(struct worktree *worktree, void *unused, struct error *err)
{
    (void)unused;
    CLEANUP(removal_done) struct removal removal = {0};
    CLEANUP(git_done) struct git host = {0};
    if (check_removable(worktree, err) < 0 ||
        status_find_heads(worktree, &removal.status, err) < 0 ||
        begin_deleting(worktree, &removal, &host, err) < 0)
        return -1;
    return delete_all(worktree, &host, &removal, err);
}

int manage_discard(struct worktree *worktree, struct error *err)
{
    return worktree_await_idle(worktree, err) < 0
               ? -1
               : worktree_locked(worktree, discard_locked, NULL, err);
}

int manage_remove(struct worktree *worktree, bool force, struct rescuer rescuer,
                  struct removal *out, struct error *err)
{
    if (worktree_await_idle(worktree, err) < 0)
        return -1;
    return worktree_locked(worktree, remove_locked, &(struct removal_request){force, rescuer, out},
                           err);
}

void removal_done(struct removal *removal)
{
    status_done(&removal->status);
    string_free(&removal->deleted_branch);
    refs_done(&removal->kept);
    string_free(&removal->aside);
}
