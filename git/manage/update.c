/* Bringing commits into a worktree. The private directory follows at the next run's entry. */
#include "base/alloc.h"
#include "git/manage/landing.h"
#include "git/manage/squashes.h"
#include "git/manage/submodule_moves.h"
#include "git/private/partial.h"
#include "git/repo/optional.h"

#define MAX_NAMED 5

struct request {
    struct notary notary;
    struct landing *landing;
    const struct refs *sources; /* for upkeep_take_in */
};

/* Only the real branch is rebased, so the worker must have nothing on top of it. */
static int check_published(const struct worktree *worktree, const struct standing *standing,
                           struct error *err)
{
    const struct record *record = &worktree->record;
    int top = worktree->private_fd;
    CLEANUP(head_done) struct head mine = {0};
    CLEANUP(string_free) char *tip = NULL;
    if (!standing->head.branch)
        return error_set(err, ERR_CONFLICT, "its HEAD is detached; in %s: git switch -c BRANCH",
                         worktree->layout.root);
    if (!record->admin || !record->branch)
        return 0;
    if (hold_is_busy(top))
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
                  const struct standing *standing, struct rewrite *rewrite, struct landing *landing,
                  struct error *err)
{
    const char *base = standing->base.commit;
    const char *tip = standing->head.commit;
    bool has_merge = false;
    if (history_has_merge(git, base, tip, &has_merge, err) < 0)
        return -1;
    /* A rebase would drop the merges, and with them whatever was resolved or added in them. */
    if (has_merge) {
        landing->kind = LANDING_MERGE;
        CLEANUP(string_free)
        char *message = xasprintf("Merge branch '%s' into %s", refs_short_name(landing->source),
                                  refs_short_name(landing->branch));
        return history_merge(git, tip, base, message, rewrite, err);
    }
    landing->kind = standing->ahead > 0 ? LANDING_REBASE : LANDING_FAST_FORWARD;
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
    const struct request *request = argument;
    struct landing *landing = request->landing;
    CLEANUP(standing_done) struct standing standing = {0};
    if (hold_require_idle(worktree, err) < 0 || standing_locate(worktree, &standing, err) < 0 ||
        standing_require_base(&standing, err) < 0)
        return -1;
    const char *base = standing.base.commit;
    optional_set(&landing->branch, standing.head.branch);
    optional_set(&landing->source, standing.base.branch);
    optional_set(&landing->old, standing.head.commit);

    CLEANUP(git_done) struct git git = {0};
    CLEANUP(rewrite_done) struct rewrite rewrite = {0};
    CLEANUP(string_free) char *fork = NULL;
    if (landing_begin(worktree, &git, &rewrite, err) < 0 ||
        history_fork_point(&git, base, landing->old, &fork, err) < 0 ||
        history_count(&git, base, landing->old, &standing.ahead, &standing.behind, err) < 0)
        return -1;
    if (standing.behind == 0) {
        if (hold_kind(worktree) == HOLD_LINKED &&
            !optional_equal(worktree->layout.root, worktree->layout.main))
            submodules_catch_up(worktree);
        return 0;
    }
    if (check_published(worktree, &standing, err) < 0 ||
        partial_fetch_between(worktree, base, landing->old, err) < 0 ||
        rebase(worktree, &git, &standing, &rewrite, landing, err) < 0)
        return -1;
    CLEANUP(string_free)
    char *advice =
        xasprintf("have the worker resolve it: git merge %s", refs_short_name(landing->source));
    const struct landing_terms terms = {base, true, advice, request->notary};
    if (landing_import(worktree, &git, &rewrite, &terms, landing, err) < 0)
        return -1;
    return landing_finish(worktree, &rewrite, &terms, landing, err);
}

int upkeep_update(struct worktree *worktree, struct notary notary, struct landing *out,
                  struct error *err)
{
    if (hold_await_idle(worktree, err) < 0)
        return -1;
    return hold_locked(worktree, update_locked, &(struct request){notary, out, NULL}, err);
}

/* `taken` names what the rewrite's tip has so far. */
static int merge_source(const struct worktree *worktree, const struct git *git,
                        const struct ref *source, struct strings *taken, struct rewrite *rewrite,
                        struct landing *landing, struct error *err)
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
        char *message = xasprintf("Merge the work of %s into %s", source->name,
                                  refs_short_name(landing->branch));
        landing->kind = LANDING_MERGE;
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
    strings_add_all(&landing->conflicts, &rewrite->conflicts);
    standing_name_some(&landing->conflicts, &paths);
    return error_set(err, ERR_CONFLICT, "the work of %s conflicts with that of %s in: %s",
                     source->name,
                     taken->count ? buf_text(&rivals) : refs_short_name(landing->branch),
                     paths.len ? buf_text(&paths) : "a renamed directory");
}

static int take_in_locked(struct worktree *worktree, void *argument, struct error *err)
{
    const struct request *request = argument;
    struct landing *landing = request->landing;
    CLEANUP(standing_done) struct standing standing = {0};
    CLEANUP(git_done) struct git git = {0};
    CLEANUP(rewrite_done) struct rewrite rewrite = {0};
    if (standing_locate(worktree, &standing, err) < 0 ||
        standing_require_base(&standing, err) < 0 ||
        landing_begin(worktree, &git, &rewrite, err) < 0)
        return -1;
    optional_set(&landing->branch, standing.head.branch ? standing.head.branch : "HEAD");
    optional_set(&landing->source, request->sources->items[0].name);
    optional_set(&landing->old, standing.head.commit);
    optional_set(&rewrite.tip, landing->old);

    CLEANUP(strings_done) struct strings taken = {0};
    for (size_t i = 0; i < request->sources->count; i++)
        if (merge_source(worktree, &git, &request->sources->items[i], &taken, &rewrite, landing,
                         err) < 0)
            return -1;
    if (optional_equal(rewrite.tip, landing->old))
        return 0;
    if (landing->kind == LANDING_NOTHING)
        landing->kind = LANDING_FAST_FORWARD;
    if (hold_require_idle(worktree, err) < 0 || check_published(worktree, &standing, err) < 0)
        return -1;
    const struct landing_terms terms = {request->sources->items[0].value, true, "",
                                        request->notary};
    if (landing_import(worktree, &git, &rewrite, &terms, landing, err) < 0)
        return -1;
    return landing_finish(worktree, &rewrite, &terms, landing, err);
}

int upkeep_take_in(struct worktree *worktree, const struct refs *sources, struct notary notary,
                   struct landing *out, struct error *err)
{
    return hold_locked(worktree, take_in_locked, &(struct request){notary, out, sources}, err);
}
