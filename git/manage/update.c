/* Bringing commits into a worktree. The private directory follows at the next run's entry. */
#include "base/alloc.h"
#include "git/manage/branch_move.h"
#include "git/manage/squashes.h"
#include "git/manage/submodule_moves.h"
#include "git/private/partial.h"
#include "git/repo/optional.h"

#define MAX_NAMED 5

struct update_request {
    struct receipt_issuer issuer;
    struct branch_move *move;
    const struct refs *sources; /* for manage_take_in */
};

/* Only the real branch is rebased, so the worker must have nothing on top of it. */
static int check_published(const struct worktree *worktree, const struct worktree_status *status,
                           struct error *err)
{
    const struct record *record = &worktree->record;
    int top = worktree->private_fd;
    CLEANUP(head_done) struct head mine = {0};
    CLEANUP(string_free) char *tip = NULL;
    if (!status->head.branch)
        return error_set(err, ERR_CONFLICT, "its HEAD is detached; in %s: git switch -c BRANCH",
                         worktree->layout.root);
    if (!record->admin || !record->branch)
        return 0;
    if (operation_in_progress(top))
        return error_set(
            err, ERR_CONFLICT,
            "its worker left a merge or rebase under way; finish or abort it in a run");
    if (refs_resolve(top, record->branch, &tip, err) < 0 ||
        (refs_read_head(top, top, &mine, err) < 0 && err->code != ERR_NOT_FOUND))
        return -1;
    if (mine.commit && !optional_equal(mine.branch, record->branch))
        return error_set(err, ERR_CONFLICT,
                         "its worker has left the branch, and works unpublished\n  in a run there: "
                         "git switch %s",
                         refs_short_name(record->branch));
    if (tip && !optional_equal(tip, record->synced))
        return error_set(err, ERR_CONFLICT,
                         "it has unpublished commits\n  a run there publishes them, or says why "
                         "not; to make them uncommitted work, in a run: git reset %.12s",
                         record->synced ? record->synced : "");
    return 0;
}

static int rebase(const struct worktree *worktree, const struct git *git,
                  const struct worktree_status *status, const char *fork, struct rewrite *rewrite,
                  struct branch_move *move, struct error *err)
{
    const char *base = status->base.commit;
    const char *tip = status->head.commit;
    if (optional_equal(fork, tip)) {
        move->kind = MOVE_FAST_FORWARD;
        optional_set(&rewrite->tip, base);
        return 0;
    }
    bool has_merge = false;
    if (history_has_merge(git, base, tip, &has_merge, err) < 0)
        return -1;
    /* A rebase would drop the merges, and with them whatever was resolved or added in them. */
    if (has_merge) {
        move->kind = MOVE_MERGE;
        CLEANUP(string_free)
        char *message = xasprintf("Merge branch '%s' into %s", refs_short_name(move->source),
                                  refs_short_name(move->branch));
        return history_merge(git, tip, base, message, rewrite, err);
    }
    move->kind = MOVE_REBASE;
    bool absorbed = false;
    if (history_rebase(git, base, tip, rewrite, err) < 0 ||
        (!rewrite->tip && squashes_is_absorbed(worktree, git, base, tip, &absorbed, err) < 0))
        return -1;
    /* The steps of a branch that was squashed into the base conflict with their own outcome. */
    if (absorbed) {
        refs_done(&rewrite->origins);
        optional_set(&rewrite->tip, base);
    }
    return 0;
}

static int update_locked(struct worktree *worktree, void *argument, struct error *err)
{
    const struct update_request *request = argument;
    struct branch_move *move = request->move;
    CLEANUP(status_done) struct worktree_status status = {0};
    if (worktree_require_idle(worktree, err) < 0 || status_find_heads(worktree, &status, err) < 0 ||
        status_require_base(&status, err) < 0)
        return -1;
    const char *base = status.base.commit;
    optional_set(&move->branch, status.head.branch);
    optional_set(&move->source, status.base.branch);
    optional_set(&move->old, status.head.commit);

    CLEANUP(git_done) struct git git = {0};
    CLEANUP(rewrite_done) struct rewrite rewrite = {0};
    CLEANUP(string_free) char *fork = NULL;
    if (branch_move_begin(worktree, &git, &rewrite, err) < 0 ||
        history_fork_point(&git, base, move->old, &fork, err) < 0)
        return -1;
    if (optional_equal(fork, base)) {
        if (worktree_kind(worktree) == WORKTREE_LINKED &&
            !optional_equal(worktree->layout.root, worktree->layout.main))
            submodules_catch_up(worktree);
        return 0;
    }
    if (check_published(worktree, &status, err) < 0 ||
        partial_fetch_between(worktree, base, move->old, err) < 0 ||
        rebase(worktree, &git, &status, fork, &rewrite, move, err) < 0)
        return -1;
    CLEANUP(string_free)
    char *advice =
        xasprintf("have the worker resolve it: git merge %s", refs_short_name(move->source));
    const struct move_terms terms = {base, true, advice, request->issuer};
    if (branch_move_import(worktree, &git, &rewrite, &terms, move, err) < 0)
        return -1;
    return branch_move_finish(worktree, &rewrite, &terms, move, err);
}

int manage_update(struct worktree *worktree, struct receipt_issuer issuer, struct branch_move *out,
                  struct error *err)
{
    if (worktree_await_idle(worktree, err) < 0)
        return -1;
    return worktree_locked(worktree, update_locked, &(struct update_request){issuer, out, NULL},
                           err);
}

/* `taken` names what the rewrite's tip has so far. */
static int merge_source(const struct worktree *worktree, const struct git *git,
                        const struct ref *source, struct strings *taken, struct rewrite *rewrite,
                        struct branch_move *move, struct error *err)
{
    CLEANUP(string_free) char *tip = xstrdup(rewrite->tip);
    CLEANUP(string_free) char *fork = NULL;
    if (history_fork_point(git, tip, source->value, &fork, err) < 0 ||
        partial_fetch_between(worktree, tip, source->value, err) < 0)
        return -1;
    if (optional_equal(fork, tip)) {
        optional_set(&rewrite->tip, source->value);
    } else if (!optional_equal(fork, source->value)) {
        CLEANUP(string_free)
        char *message =
            xasprintf("Merge the work of %s into %s", source->name, refs_short_name(move->branch));
        move->kind = MOVE_MERGE;
        string_free(&rewrite->tip);
        if (history_merge(git, tip, source->value, message, rewrite, err) < 0)
            return -1;
    }
    if (rewrite->tip) {
        strings_add(taken, source->name);
        return 0;
    }
    CLEANUP(buf_done) struct buf rivals = {0};
    CLEANUP(buf_done) struct buf paths = {0};
    strings_summarize(taken, MAX_NAMED, &rivals);
    strings_add_all(&move->conflicts, &rewrite->conflicts);
    status_name_some(&move->conflicts, &paths);
    return error_set(err, ERR_CONFLICT, "the work of %s conflicts with that of %s in: %s",
                     source->name, taken->count ? buf_text(&rivals) : refs_short_name(move->branch),
                     paths.len ? buf_text(&paths) : "a renamed directory");
}

static int take_in_locked(struct worktree *worktree, void *argument, struct error *err)
{
    const struct update_request *request = argument;
    struct branch_move *move = request->move;
    CLEANUP(status_done) struct worktree_status status = {0};
    CLEANUP(git_done) struct git git = {0};
    CLEANUP(rewrite_done) struct rewrite rewrite = {0};
    if (status_find_heads(worktree, &status, err) < 0 || status_require_base(&status, err) < 0 ||
        branch_move_begin(worktree, &git, &rewrite, err) < 0)
        return -1;
    optional_set(&move->branch, status.head.branch ? status.head.branch : "HEAD");
    optional_set(&move->source, request->sources->items[0].name);
    optional_set(&move->old, status.head.commit);
    optional_set(&rewrite.tip, move->old);

    CLEANUP(strings_done) struct strings taken = {0};
    for (size_t i = 0; i < request->sources->count; i++)
        if (merge_source(worktree, &git, &request->sources->items[i], &taken, &rewrite, move, err) <
            0)
            return -1;
    if (optional_equal(rewrite.tip, move->old))
        return 0;
    if (move->kind == MOVE_NOTHING)
        move->kind = MOVE_FAST_FORWARD;
    if (worktree_require_idle(worktree, err) < 0 || check_published(worktree, &status, err) < 0)
        return -1;
    const struct move_terms terms = {request->sources->items[0].value, true, "", request->issuer};
    if (branch_move_import(worktree, &git, &rewrite, &terms, move, err) < 0)
        return -1;
    return branch_move_finish(worktree, &rewrite, &terms, move, err);
}

int manage_take_in(struct worktree *worktree, const struct refs *sources,
                   struct receipt_issuer issuer, struct branch_move *out, struct error *err)
{
    return worktree_locked(worktree, take_in_locked, &(struct update_request){issuer, out, sources},
                           err);
}
