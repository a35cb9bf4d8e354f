/* Bringing a worktree's published commits into its base. */
#include "base/alloc.h"
#include "git/manage/landing.h"
#include "git/manage/submodule_links.h"
#include "git/private/partial.h"
#include "git/repo/optional.h"
#include "git/repo/real_refs.h"

struct request {
    const char *name;
    const char *tip;
    struct notary notary;
    struct landing *landing;
};

static int locate_locked(struct worktree *worktree, void *out, struct error *err)
{
    return standing_locate(worktree, out, err);
}

static int check_links_locked(struct worktree *worktree, void *argument, struct error *err)
{
    const struct standing *standing = argument;
    if (partial_fetch_between(worktree, standing->base.commit, standing->head.commit, err) < 0)
        return -1;
    return submodules_check_links(worktree, standing->base.commit, standing->head.commit, err);
}

static int check_all_published(const struct standing *standing, const char *name, struct error *err)
{
    CLEANUP(buf_done) struct buf work = {0};
    standing_describe(standing, &work);
    if (work.len == 0)
        return 0;
    return error_set(
        err, ERR_CONFLICT,
        "some of its work would be left out%s\n  have the worker commit or drop it, or merge "
        "without it: writ worktree merge %s --published",
        buf_text(&work), name);
}

/* The base is read under the lock of its checkout, so merges that come together take turns. */
static int merge_locked(struct worktree *target, void *argument, struct error *err)
{
    const struct request *request = argument;
    struct landing *landing = request->landing;
    if (real_refs_resolve(&target->checkouts, landing->branch, &landing->old, err) < 0)
        return -1;
    if (!landing->old)
        return error_set(err, ERR_CONFLICT, "its base was deleted meanwhile");
    CLEANUP(git_done) struct git git = {0};
    CLEANUP(rewrite_done) struct rewrite rewrite = {0};
    CLEANUP(string_free) char *fork = NULL;
    if (landing_begin(target, &git, &rewrite, err) < 0 ||
        history_fork_point(&git, landing->old, request->tip, &fork, err) < 0)
        return -1;
    if (optional_equal(fork, request->tip))
        return 0;
    if (partial_fetch_between(target, landing->old, request->tip, err) < 0)
        return -1;

    const char *base = refs_short_name(landing->branch);
    CLEANUP(string_free)
    char *message = xasprintf("Merge branch '%s' into %s", refs_short_name(landing->source), base);
    landing->kind = optional_equal(fork, landing->old) ? LANDING_FAST_FORWARD : LANDING_MERGE;
    if (landing->kind == LANDING_FAST_FORWARD)
        optional_set(&rewrite.tip, request->tip);
    else if (history_merge(&git, landing->old, request->tip, request->tip, message, &rewrite, err))
        return -1;
    CLEANUP(string_free)
    char *advice = xasprintf("try `writ worktree update %s`, or have the worker resolve it: git "
                             "merge %s",
                             request->name, base);
    const struct landing_terms terms = {request->tip, false, advice, request->notary};
    return landing_finish(target, &git, &rewrite, &terms, landing, err);
}

int upkeep_merge(struct worktree *worktree, const struct worktree_options *options,
                 bool published_only, struct notary notary, struct landing *out, struct error *err)
{
    CLEANUP(standing_done) struct standing standing = {0};
    if ((published_only ? hold_locked(worktree, locate_locked, &standing, err)
                        : upkeep_survey(worktree, &standing, err)) < 0 ||
        standing_require_base(&standing, err) < 0 ||
        hold_locked(worktree, check_links_locked, &standing, err) < 0 ||
        check_all_published(&standing, worktree->name, err) < 0)
        return -1;
    optional_set(&out->branch, standing.base.branch);
    optional_set(&out->source, standing.head.branch ? standing.head.branch : standing.head.commit);

    const struct checkout *holder = checkouts_on_branch(&worktree->checkouts, out->branch);
    struct worktree_options target_options = *options;
    target_options.name = holder ? holder->name : ".";
    CLEANUP(worktree_close) struct worktree *target = NULL;
    if (hold_open(&target_options, &target, err) < 0)
        return -1;
    struct request request = {worktree->name, standing.head.commit, notary, out};
    return hold_locked(target, merge_locked, &request, err);
}
