#include "git/manage/checkout_move.h"

#include <signal.h>

#include "base/alloc.h"
#include "base/system/reserve.h"
#include "git/manage/rollback.h"
#include "git/private/sync/index.h"
#include "git/repo/real_refs.h"

int move_finish_rollback(const struct worktree *worktree, const struct git *host, struct error *err)
{
    CLEANUP(head_done) struct head head = {0};
    if (!rollback_is_due(worktree))
        return 0;
    if (worktree_require_idle(worktree, err) < 0 ||
        real_refs_head(&worktree->checkouts, worktree->admin, &head, err) < 0)
        return -1;
    return rollback_run(worktree, host, head.commit, err);
}

int move_refuse(const struct branch_move *move, const char *cause, const char *advice,
                struct error *err)
{
    CLEANUP(buf_done) struct buf paths = {0};
    status_name_some(&move->conflicts, &paths);
    return error_set(err, ERR_CONFLICT, "%s: %s\n  nothing was changed; %s", cause,
                     paths.len ? buf_text(&paths) : "a renamed directory", advice);
}

int move_update_ref(const struct git *host, const struct branch_move *move, struct error *err)
{
    CLEANUP(string_free) char *reason = xasprintf("writ: take in %s", move->source);
    return git_run(host, GIT_ARGS("update-ref", "-m", reason, move->branch, move->new, move->old),
                   (struct git_io){0}, err);
}

/* The branch goes last: until it has moved, all can be taken back. */
static int write_all(const struct worktree *worktree, const struct git *host,
                     struct file_update *update, const struct branch_move *move, struct error *err)
{
    if (rollback_note(update, err) < 0)
        return -1;
    if (file_update_apply(update, err) == 0 &&
        index_apply(worktree, host, &update->moved, err) == 0 &&
        move_update_ref(host, move, err) == 0) {
        rollback_forget(worktree);
        return 0;
    }
    if (disk_is_full(worktree->layout.root))
        error_format_context(err, "the disk is full");
    struct error later;
    file_update_done(update);
    if (move_finish_rollback(worktree, host, &later) < 0)
        return error_set(err, err->code,
                         "%s\n  only some files in %s were written; mend this and try again, which "
                         "puts them back first",
                         err->message, worktree->layout.root);
    return -1;
}

int move_with_checkout(const struct worktree *worktree, const struct git *host,
                       const struct move_terms *terms, struct branch_move *move, struct error *err)
{
    CLEANUP(file_update_done)
    struct file_update update = {.old = move->old, .new = move->new, .may_blend = terms->may_blend};
    if (move_finish_rollback(worktree, host, err) < 0)
        return -1;
    if (file_update_plan(worktree, &update, &move->conflicts, err) < 0)
        return err->code == ERR_CONFLICT
                   ? move_refuse(move, err->message, "commit it or move it away, and try again",
                                 err)
                   : -1;
    if (terms->issuer.confirm && terms->issuer.confirm(terms->issuer.context, move, err) < 0)
        return -1;

    sigset_t interruptions;
    sigset_t before;
    sigemptyset(&interruptions);
    sigaddset(&interruptions, SIGINT);
    sigaddset(&interruptions, SIGTERM);
    sigaddset(&interruptions, SIGHUP);
    sigprocmask(SIG_BLOCK, &interruptions, &before);
    int result = write_all(worktree, host, &update, move, err);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return result;
}

void branch_move_done(struct branch_move *move)
{
    string_free(&move->branch);
    string_free(&move->source);
    string_free(&move->old);
    string_free(&move->new);
    refs_done(&move->origins);
    strings_done(&move->conflicts);
}
