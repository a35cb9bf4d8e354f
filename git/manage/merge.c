/* Bringing a worktree's published commits into its base. */
#include "base/alloc.h"
#include "git/manage/branch_move.h"
#include "git/manage/commit_hooks.h"
#include "git/manage/squashes.h"
#include "git/manage/submodule_links.h"
#include "git/private/partial.h"
#include "git/private/runners.h"
#include "git/repo/optional.h"
#include "git/repo/real_refs.h"
#include "git/repo/signing.h"

#define MAX_EXAMINATIONS 10

struct merge_request {
    const struct worktree *source;
    const char *tip;
    const struct merge_terms *terms;
    struct branch_move *move;
    struct candidate candidate; /* to examine next, if it has a commit */
    char *tree;                 /* of that, and then the one that has passed */
};

static void candidate_done(struct candidate *candidate)
{
    string_free(&candidate->commit);
    string_free(&candidate->hooked_checkout);
}

static void request_done(struct merge_request *request)
{
    candidate_done(&request->candidate);
    string_free(&request->tree);
}

static int check_links_locked(struct worktree *worktree, void *argument, struct error *err)
{
    const struct worktree_status *status = argument;
    if (partial_fetch_between(worktree, status->base.commit, status->head.commit, err) < 0)
        return -1;
    return submodules_check_links(worktree, status->base.commit, status->head.commit, err);
}

static int check_all_published(const struct worktree_status *status, const char *name,
                               struct error *err)
{
    CLEANUP(buf_done) struct buf work = {0};
    status_describe(status, &work);
    if (work.len == 0)
        return 0;
    return error_set(
        err, ERR_CONFLICT,
        "some of its work would be left out%s\n  have the worker commit or drop it, or merge "
        "without it: writ worktree merge %s --published",
        buf_text(&work), name);
}

/* Takes the rewrite from the branch's tip to the base's next. With nothing to add, it stays. */
static int combine(const struct git *git, bool squash, struct rewrite *rewrite,
                   struct branch_move *move, struct error *err)
{
    const char *base = move->old;
    CLEANUP(string_free) char *tip = xstrdup(rewrite->tip);
    CLEANUP(string_free) char *fork = NULL;
    CLEANUP(string_free)
    char *message = xasprintf("Merge branch '%s' into %s", refs_short_name(move->source),
                              refs_short_name(move->branch));
    CLEANUP(string_free) char *taken = NULL;
    if (history_fork_point(git, base, tip, &fork, err) < 0 ||
        (!optional_equal(base, rewrite->stand_in) &&
         history_fork_point(git, rewrite->stand_in, tip, &taken, err) < 0))
        return -1;
    if (optional_equal(fork, tip) || optional_equal(taken, tip))
        return 0;
    move->kind = squash ? MOVE_SQUASH : optional_equal(fork, base) ? MOVE_FAST_FORWARD : MOVE_MERGE;
    if (move->kind == MOVE_FAST_FORWARD)
        return 0;
    if ((squash ? history_squash(git, base, tip, rewrite, err)
                : history_merge(git, base, tip, message, rewrite, err)) < 0)
        return -1;

    /* A branch that was squashed into the base is none of its ancestors. */
    bool is_absorbed = false;
    if ((squash || !rewrite->tip) &&
        history_is_absorbed(git, rewrite->stand_in, tip, &is_absorbed, err) < 0)
        return -1;
    move->kind = is_absorbed ? MOVE_NOTHING : move->kind;
    return 0;
}

/* Gives the request a candidate, unless the commit needs no examination or its tree has passed. */
static int propose(const struct worktree *target, const struct git *host, const char *commit,
                   struct merge_request *request, struct error *err)
{
    const struct examiner *examiner = &request->terms->examiner;
    bool has_hooks = commit_hooks_exist(target);
    CLEANUP(string_free) char *tree = NULL;
    if (!examiner->examine || (!examiner->has_check && !has_hooks))
        return 0;
    if (history_tree_of(host, commit, &tree, err) < 0)
        return -1;
    if (!optional_equal(tree, request->tree))
        request->candidate = (struct candidate){request->move, xstrdup(commit),
                                                has_hooks ? xstrdup(target->layout.root) : NULL};
    optional_set(&request->tree, tree);
    return 0;
}

/* The base is read under the lock of its checkout, so merges that come together take turns. */
static int merge_locked(struct worktree *target, void *argument, struct error *err)
{
    struct merge_request *request = argument;
    struct branch_move *move = request->move;
    move->kind = MOVE_NOTHING;
    string_free(&move->old);
    if (real_refs_resolve(&target->checkouts, move->branch, &move->old, err) < 0)
        return -1;
    if (!move->old)
        return error_set(err, ERR_CONFLICT, "its base was deleted meanwhile");

    bool signs = false;
    CLEANUP(git_done) struct git git = {0};
    CLEANUP(git_done) struct git host = {0};
    CLEANUP(rewrite_done) struct rewrite rewrite = {.tip = xstrdup(request->tip)};
    if (branch_move_begin(target, &git, &rewrite, err) < 0 || runner_host(target, &host, err) < 0 ||
        partial_fetch_between(target, move->old, request->tip, err) < 0 ||
        signing_is_wanted(&host, &signs, err) < 0 ||
        (signs && signing_find_copies(&host, move->old, &rewrite, err) < 0) ||
        squashes_stand_in(request->source, &git, move->old, &rewrite.stand_in, err) < 0 ||
        combine(&git, request->terms->squash, &rewrite, move, err) < 0)
        return -1;
    if (move->kind == MOVE_NOTHING)
        return 0;

    CLEANUP(string_free)
    char *advice = xasprintf("try `writ worktree update %s`, or have the worker resolve it: git "
                             "merge %s",
                             request->source->name, refs_short_name(move->branch));
    const struct move_terms terms = {request->tip, false, advice, request->terms->issuer};
    if (branch_move_import(target, &git, &rewrite, &terms, move, err) < 0 ||
        propose(target, &host, rewrite.tip, request, err) < 0)
        return -1;
    if (request->candidate.commit)
        return 0;

    /* Only now, so that no sandbox ever sees a signature on what has not passed. */
    if (signs && signing_sign(&host, move->branch, move->old, &rewrite, err) < 0)
        return -1;
    move->is_signed = signs && rewrite.origins.count > 0;
    if (move->kind == MOVE_SQUASH &&
        squashes_note(request->source, &host, move->old, request->tip, rewrite.tip, err) < 0)
        return -1;
    return branch_move_finish(target, &rewrite, &terms, move, err);
}

static int try_merging(const struct worktree_options *options, struct merge_request *request,
                       struct error *err)
{
    CLEANUP(checkouts_done) struct checkouts all = {0};
    CLEANUP(worktree_close) struct worktree *target = NULL;
    if (checkouts_read(options->repo, &all, err) < 0)
        return -1;
    const struct checkout *holder = checkouts_on_branch(&all, request->move->branch);
    struct worktree_options target_options = *options;
    target_options.name = holder ? holder->name : ".";
    candidate_done(&request->candidate);
    return worktree_open_existing(&target_options, &target, err) < 0
               ? -1
               : worktree_locked(target, merge_locked, request, err);
}

int manage_merge(struct worktree *worktree, const struct worktree_options *options,
                 const struct merge_terms *terms, struct branch_move *out, struct error *err)
{
    CLEANUP(status_done) struct worktree_status status = {0};
    if ((terms->published_only ? manage_heads(worktree, &status, err)
                               : manage_status(worktree, &status, err)) < 0 ||
        status_require_base(&status, err) < 0 ||
        worktree_locked(worktree, check_links_locked, &status, err) < 0 ||
        check_all_published(&status, worktree->name, err) < 0)
        return -1;
    optional_set(&out->branch, status.base.branch);
    optional_set(&out->source, status.head.branch ? status.head.branch : status.head.commit);

    /* No lock is held during an examination, so the merge is made again afterwards. */
    CLEANUP(request_done)
    struct merge_request request = {worktree, status.head.commit, terms, .move = out};
    for (int examined = 0; try_merging(options, &request, err) == 0; examined++) {
        if (!request.candidate.commit)
            return 0;
        if (examined == MAX_EXAMINATIONS)
            return error_set(err, ERR_CONFLICT, "%s has moved during each of %d checks; try again",
                             refs_short_name(out->branch), MAX_EXAMINATIONS);
        if (terms->examiner.examine(terms->examiner.context, &request.candidate, err) < 0)
            return -1;
    }
    return -1;
}
