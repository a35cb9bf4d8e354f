#include "git/manage/branch_move.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "git/manage/submodule_moves.h"
#include "git/private/runners.h"
#include "git/private/submodules/submodule_head.h"
#include "git/repo/optional.h"
#include "git/repo/real_refs.h"

int branch_move_begin(const struct worktree *worktree, struct git *git, struct rewrite *rewrite,
                      struct error *err)
{
    CLEANUP(git_done) struct git host = {0};
    if (runner_host(worktree, &host, err) < 0 || move_finish_rollback(worktree, &host, err) < 0)
        return -1;
    /* A machine that only runs workers may have no name set. */
    if (git_ask(&host, GIT_ARGS("var", "GIT_COMMITTER_IDENT"), &rewrite->identity, err) < 0)
        rewrite->identity = xasprintf("Writ <writ@localhost> %lld +0000", (long long)clock_now_s());
    return runner_quarantine(worktree, git, err);
}

/* A rebase detaches HEAD, and would write over the branch when it ends. */
static int check_not_elsewhere(const struct worktree *worktree, const char *branch,
                               struct error *err)
{
    CLEANUP(checkouts_done) struct checkouts all = {0};
    if (checkouts_read(worktree->repo, &all, err) < 0)
        return -1;
    for (size_t i = 0; i < all.count; i++) {
        const char *admin = all.items[i].admin;
        CLEANUP(string_free)
        char *current = i == 0 && all.is_bare ? NULL : checkout_branch(&all, admin);
        CLEANUP(string_free)
        char *merging = checkout_read_line(admin, "rebase-merge/head-name", "");
        CLEANUP(string_free)
        char *applying = checkout_read_line(admin, "rebase-apply/head-name", "");
        if (optional_equal(merging, branch) || optional_equal(applying, branch) ||
            (optional_equal(current, branch) && !optional_equal(admin, worktree->admin)))
            return error_set(err, ERR_CONFLICT,
                             "%s is being rebased or is checked out in %s; try again afterwards",
                             refs_short_name(branch), all.items[i].root);
    }
    return 0;
}

static int move_in_checkout(struct worktree *worktree, const struct git *host,
                            const struct move_terms *terms, struct branch_move *move,
                            struct error *err)
{
    const char *root = worktree->layout.root;
    if (worktree_kind(worktree) == WORKTREE_MISSING)
        return error_set(err, ERR_CONFLICT,
                         "%s is checked out in %s, which is missing; see `git worktree repair`",
                         refs_short_name(move->branch), root);
    CLEANUP(fd_close) int refs = real_refs_open(&worktree->checkouts, worktree->admin, err);
    if (refs < 0)
        return -1;
    if (operation_in_progress(worktree->admin_fd) || operation_in_progress(refs))
        return error_set(err, ERR_CONFLICT, "a merge or rebase is under way in %s; finish it first",
                         root);
    /* A session's next command follows the host. */
    if (!state_has_only_idle_sessions(worktree) && worktree_require_idle(worktree, err) < 0)
        return -1;
    if (optional_equal(root, worktree->layout.main)) {
        if (move_with_checkout(worktree, host, terms, move, err) < 0)
            return -1;
        submodules_tell_behind(worktree, host, move->old, move->new);
        return 0;
    }
    if (submodules_follow_worker(worktree, err) < 0 ||
        submodules_move_around(worktree, worktree, host, terms, move, err) < 0)
        return -1;
    submodules_catch_up(worktree);
    return 0;
}

int branch_move_import(const struct worktree *worktree, const struct git *git,
                       const struct rewrite *rewrite, const struct move_terms *terms,
                       struct branch_move *move, struct error *err)
{
    if (!rewrite->tip) {
        strings_add_all(&move->conflicts, &rewrite->conflicts);
        CLEANUP(string_free)
        char *cause = xasprintf("%s and %s conflict in", refs_short_name(move->branch),
                                refs_short_name(move->source));
        return move_refuse(move, cause, terms->conflict_advice, err);
    }
    if (rewrite->origins.count == 0)
        return runner_discard_quarantine(worktree, err);
    CLEANUP(string_free)
    char *range = xasprintf("%s\n^%s\n^%s\n", rewrite->tip, move->old, terms->source_commit);
    CLEANUP(git_done) struct git host = {0};
    CLEANUP(fd_close) int pack = git_temporary(git, err);
    if (pack < 0 || runner_host(worktree, &host, err) < 0)
        return -1;
    const char *const *unpack = GIT_ARGS("unpack-objects", "-q");
    git_start_ahead(&host, unpack);
    if (git_run(git, GIT_ARGS("pack-objects", "--quiet", "--revs", "--stdout"),
                (struct git_io){.input = span_of(range), .output_fd = &pack}, err) < 0 ||
        git_run(&host, unpack, (struct git_io){.input_fd = &pack}, err) < 0)
        return -1;
    return runner_discard_quarantine(worktree, err);
}

int branch_move_finish(struct worktree *worktree, struct rewrite *rewrite,
                       const struct move_terms *terms, struct branch_move *move, struct error *err)
{
    optional_set(&move->new, rewrite->tip);
    move->origins = rewrite->origins;
    rewrite->origins = (struct refs){0};

    CLEANUP(git_done) struct git host = {0};
    if (check_not_elsewhere(worktree, move->branch, err) < 0 ||
        runner_host(worktree, &host, err) < 0)
        return -1;
    CLEANUP(head_done) struct head head = {0};
    if (!worktree_is_bare(worktree) &&
        real_refs_head(&worktree->checkouts, worktree->admin, &head, err) < 0)
        return -1;
    if (optional_equal(head.branch, move->branch))
        return move_in_checkout(worktree, &host, terms, move, err);
    if (terms->issuer.confirm(terms->issuer.context, move, err) < 0)
        return -1;
    return move_update_ref(&host, move, err);
}
