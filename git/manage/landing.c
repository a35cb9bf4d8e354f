#include "git/manage/landing.h"

#include <signal.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/system/reserve.h"
#include "git/manage/rollback.h"
#include "git/manage/submodule_moves.h"
#include "git/private/runners.h"
#include "git/private/submodules/submodule_head.h"
#include "git/private/sync/index.h"
#include "git/repo/optional.h"
#include "git/repo/real_refs.h"

static int finish_rollback(const struct worktree *worktree, const struct git *host,
                           struct error *err)
{
    CLEANUP(head_done) struct head head = {0};
    if (!rollback_is_due(worktree))
        return 0;
    if (hold_require_idle(worktree, err) < 0 ||
        real_refs_head(&worktree->checkouts, worktree->admin, &head, err) < 0)
        return -1;
    return rollback_run(worktree, host, head.commit, err);
}

int landing_begin(const struct worktree *worktree, struct git *git, struct rewrite *rewrite,
                  struct error *err)
{
    CLEANUP(git_done) struct git host = {0};
    if (runner_host(worktree, &host, err) < 0 || finish_rollback(worktree, &host, err) < 0)
        return -1;
    /* A machine that only runs workers may have no name set. */
    if (git_ask(&host, GIT_ARGS("var", "GIT_COMMITTER_IDENT"), &rewrite->identity, err) < 0)
        rewrite->identity = xasprintf("Writ <writ@localhost> %lld +0000", (long long)clock_now_s());
    return runner_quarantine(worktree, git, err);
}

static int refuse(const struct landing *landing, const char *cause, const char *advice,
                  struct error *err)
{
    CLEANUP(buf_done) struct buf paths = {0};
    standing_name_some(&landing->conflicts, &paths);
    return error_set(err, ERR_CONFLICT, "%s: %s\n  nothing was changed; %s", cause,
                     paths.len ? buf_text(&paths) : "a renamed directory", advice);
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

static int swap(const struct git *host, const struct landing *landing, struct error *err)
{
    CLEANUP(string_free) char *reason = xasprintf("writ: take in %s", landing->source);
    return git_run(
        host, GIT_ARGS("update-ref", "-m", reason, landing->branch, landing->new, landing->old),
        (struct git_io){0}, err);
}

/* The branch goes last: until it has moved, all can be taken back. */
static int move_checkout(const struct worktree *worktree, const struct git *host,
                         struct carry *carry, const struct landing *landing, struct error *err)
{
    if (rollback_note(carry, err) < 0)
        return -1;
    if (carry_out(carry, err) == 0 && index_apply(worktree, host, &carry->moved, err) == 0 &&
        swap(host, landing, err) == 0) {
        rollback_forget(worktree);
        return 0;
    }
    if (disk_is_full(worktree->layout.root))
        error_format_context(err, "the disk is full");
    struct error later;
    carry_done(carry);
    if (finish_rollback(worktree, host, &later) < 0)
        return error_set(err, err->code,
                         "%s\n  only some files in %s were written; mend this and try again, which "
                         "puts them back first",
                         err->message, worktree->layout.root);
    return -1;
}

int landing_move_checkout(const struct worktree *worktree, const struct git *host,
                          const struct landing_terms *terms, struct landing *landing,
                          struct error *err)
{
    CLEANUP(carry_done)
    struct carry carry = {.old = landing->old, .new = landing->new, .may_blend = terms->may_blend};
    if (finish_rollback(worktree, host, err) < 0)
        return -1;
    if (carry_plan(worktree, &carry, &landing->conflicts, err) < 0)
        return err->code == ERR_CONFLICT
                   ? refuse(landing, err->message, "commit it or move it away, and try again", err)
                   : -1;
    if (terms->notary.confirm && terms->notary.confirm(terms->notary.context, landing, err) < 0)
        return -1;

    sigset_t interruptions;
    sigset_t before;
    sigemptyset(&interruptions);
    sigaddset(&interruptions, SIGINT);
    sigaddset(&interruptions, SIGTERM);
    sigaddset(&interruptions, SIGHUP);
    sigprocmask(SIG_BLOCK, &interruptions, &before);
    int result = move_checkout(worktree, host, &carry, landing, err);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return result;
}

static int land_in_checkout(struct worktree *worktree, const struct git *host,
                            const struct landing_terms *terms, struct landing *landing,
                            struct error *err)
{
    const char *root = worktree->layout.root;
    if (hold_kind(worktree) == HOLD_MISSING)
        return error_set(err, ERR_CONFLICT,
                         "%s is checked out in %s, which is missing; see `git worktree repair`",
                         refs_short_name(landing->branch), root);
    CLEANUP(fd_close) int refs = real_refs_open(&worktree->checkouts, worktree->admin, err);
    if (refs < 0)
        return -1;
    if (hold_is_busy(worktree->admin_fd) || hold_is_busy(refs))
        return error_set(err, ERR_CONFLICT, "a merge or rebase is under way in %s; finish it first",
                         root);
    /* A session's next command follows the host. */
    if (!state_has_only_idle_sessions(worktree) && hold_require_idle(worktree, err) < 0)
        return -1;
    if (optional_equal(root, worktree->layout.main)) {
        if (landing_move_checkout(worktree, host, terms, landing, err) < 0)
            return -1;
        submodules_tell_behind(worktree, host, landing->old, landing->new);
        return 0;
    }
    if (submodules_follow_worker(worktree, err) < 0 ||
        submodules_move_around(worktree, worktree, host, terms, landing, err) < 0)
        return -1;
    submodules_catch_up(worktree);
    return 0;
}

int landing_import(const struct worktree *worktree, const struct git *git,
                   const struct rewrite *rewrite, const struct landing_terms *terms,
                   struct landing *landing, struct error *err)
{
    if (!rewrite->tip) {
        strings_add_all(&landing->conflicts, &rewrite->conflicts);
        CLEANUP(string_free)
        char *cause = xasprintf("%s and %s conflict in", refs_short_name(landing->branch),
                                refs_short_name(landing->source));
        return refuse(landing, cause, terms->conflict_advice, err);
    }
    if (rewrite->origins.count == 0)
        return runner_discard_quarantine(worktree, err);
    CLEANUP(string_free)
    char *range = xasprintf("%s\n^%s\n^%s\n", rewrite->tip, landing->old, terms->source_commit);
    CLEANUP(git_done) struct git host = {0};
    CLEANUP(fd_close) int pack = git_temporary(git, err);
    if (pack < 0 || runner_host(worktree, &host, err) < 0 ||
        git_run(git, GIT_ARGS("pack-objects", "--quiet", "--revs", "--stdout"),
                (struct git_io){.input = span_of(range), .output_fd = &pack}, err) < 0 ||
        git_run(&host, GIT_ARGS("unpack-objects", "-q"), (struct git_io){.input_fd = &pack}, err) <
            0)
        return -1;
    return runner_discard_quarantine(worktree, err);
}

int landing_finish(struct worktree *worktree, struct rewrite *rewrite,
                   const struct landing_terms *terms, struct landing *landing, struct error *err)
{
    optional_set(&landing->new, rewrite->tip);
    landing->origins = rewrite->origins;
    rewrite->origins = (struct refs){0};

    CLEANUP(git_done) struct git host = {0};
    if (check_not_elsewhere(worktree, landing->branch, err) < 0 ||
        runner_host(worktree, &host, err) < 0)
        return -1;
    CLEANUP(head_done) struct head head = {0};
    if (!worktree_is_bare(worktree) &&
        real_refs_head(&worktree->checkouts, worktree->admin, &head, err) < 0)
        return -1;
    if (optional_equal(head.branch, landing->branch))
        return land_in_checkout(worktree, &host, terms, landing, err);
    if (terms->notary.confirm(terms->notary.context, landing, err) < 0)
        return -1;
    return swap(&host, landing, err);
}

void landing_done(struct landing *landing)
{
    string_free(&landing->branch);
    string_free(&landing->source);
    string_free(&landing->old);
    string_free(&landing->new);
    refs_done(&landing->origins);
    strings_done(&landing->conflicts);
}
