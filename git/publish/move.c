#include "git/publish/move.h"

#include "base/alloc.h"
#include "git/private/base_branch.h"
#include "git/private/runners.h"
#include "git/private/setup/layout.h"
#include "git/private/sync/mirror.h"
#include "git/private/sync/pins.h"
#include "git/private/sync/side_branches.h"
#include "git/publish/frozen_files.h"
#include "git/publish/intent.h"
#include "git/publish/lfs.h"
#include "git/repo/beneath.h"
#include "git/repo/optional.h"
#include "git/repo/real_refs.h"

/* Where a worker finds the commit that the host has moved its branch to. */
#define HOST_TIP "refs/writ/host"

struct pending_move {
    const char *side;
    const char *tip;
    char *real; /* where the branch is now, or NULL */
    struct head base;
    struct quarantine quarantine;
};

static void move_done(struct pending_move *move)
{
    string_free(&move->real);
    head_done(&move->base);
    quarantine_done(&move->quarantine);
}

static int refuse_moved(const struct worktree *worktree, struct error *err)
{
    CLEANUP(string_free) char *real = NULL;
    if (real_refs_resolve(&worktree->checkouts, worktree->record.branch, &real, err) < 0 ||
        (real && mirror_write(worktree, HOST_TIP, real, err) < 0))
        return -1;
    return error_set(
        err, ERR_DENIED,
        "the host has %s the branch meanwhile\n  the next run will follow the host and "
        "keep these commits under refs/writ/kept/%s",
        real ? "moved" : "deleted",
        real ? "\n  if the host only added commits, a live run can `git reset " HOST_TIP
               "` and commit again"
             : "");
}

/* A branch that the host has moved is published only by work that holds what the host added. */
static int check_host_move(const struct worktree *worktree, const struct quarantine *quarantine,
                           const struct proposal *proposal, struct error *err)
{
    const char *synced = worktree->record.synced;
    if (optional_equal(proposal->old, synced))
        return 0;
    bool advanced = proposal->old != NULL;
    bool taken_up = false;
    if ((advanced && synced &&
         quarantine_is_ancestor(quarantine, synced, proposal->old, &advanced, err) < 0) ||
        (advanced &&
         quarantine_is_ancestor(quarantine, proposal->old, proposal->new, &taken_up, err) < 0))
        return -1;
    return taken_up ? 0 : refuse_moved(worktree, err);
}

/* Moving the branch must not pull it from under somebody on the host. */
static int check_host_idle(const struct worktree *worktree, struct error *err)
{
    CLEANUP(string_free) char *checked_out = checkout_branch(&worktree->checkouts, worktree->admin);
    CLEANUP(checkouts_done) struct checkouts all = {0};
    if (!optional_equal(checked_out, worktree->record.branch)) {
        if (checkouts_read(worktree->repo, &all, err) < 0)
            return -1;
        const struct checkout *holder = checkouts_on_branch(&all, worktree->record.branch);
        if (holder)
            return error_set(err, ERR_DENIED, "the host has since checked it out in %s",
                             holder->root);
    }
    for (const char *const *name = GIT_ARGS("MERGE_HEAD", "rebase-merge", "rebase-apply"); *name;
         name++)
        if (beneath_has(worktree->admin_fd, *name))
            return error_set(err, ERR_DENIED,
                             "a merge or rebase is under way in %s on the host; finish it first",
                             worktree->layout.root);
    return 0;
}

static int check_own(const struct worktree *worktree, struct pending_move *move,
                     const struct publish_authority *authority, struct faults *faults,
                     struct error *err)
{
    if (check_host_idle(worktree, err) < 0 ||
        real_refs_resolve(&worktree->checkouts, worktree->record.branch, &move->real, err) < 0)
        return -1;
    const struct proposal proposal = {move->real, move->tip, .base = move->base.commit};
    if (quarantine_fill(worktree, &proposal, &move->quarantine, err) < 0 ||
        check_host_move(worktree, &move->quarantine, &proposal, err) < 0)
        return -1;
    return commit_check(worktree, &move->quarantine, &proposal, authority, faults, err);
}

/* A new one is judged from where it leaves the worktree's own branch. */
static int check_side(const struct worktree *worktree, struct pending_move *move,
                      const struct publish_authority *authority, struct faults *faults,
                      struct error *err)
{
    if (side_branches_require_movable(worktree, move->side, &move->real, err) < 0)
        return -1;
    struct proposal proposal = {move->real ? move->real : worktree->record.synced, move->tip,
                                .base = move->base.commit};
    if (quarantine_fill(worktree, &proposal, &move->quarantine, err) < 0)
        return -1;
    CLEANUP(string_free) char *fork = NULL;
    if (!move->real && proposal.old &&
        git_ask(&move->quarantine.git, GIT_ARGS("merge-base", proposal.old, move->tip), &fork,
                err) < 0)
        return -1;
    proposal.trunk = move->real ? NULL : proposal.old;
    proposal.old = move->real ? move->real : fork;
    return commit_check(worktree, &move->quarantine, &proposal, authority, faults, err);
}

static int check(const struct worktree *worktree, struct pending_move *move,
                 const struct publish_authority *authority, struct faults *faults,
                 struct error *err)
{
    const char *branch = move->side ? move->side : worktree->record.branch;
    if (authority->allow_branch(authority->context, refs_short_name(branch), err) < 0 ||
        base_branch_find(worktree, &move->base, err) < 0)
        return -1;
    return (move->side ? check_side : check_own)(worktree, move, authority, faults, err);
}

int move_require_side(const struct worktree *worktree, const char *side,
                      const struct publish_authority *authority, struct error *err)
{
    CLEANUP(string_free) char *real = NULL;
    if (side_branches_require_movable(worktree, side, &real, err) < 0)
        return -1;
    return authority->allow_branch(authority->context, refs_short_name(side), err);
}

int move_rehearse(struct worktree *worktree, const char *side, const char *tip,
                  const struct publish_authority *authority, struct faults *out, struct error *err)
{
    CLEANUP(move_done) struct pending_move move = {side, tip, .quarantine.pack = -1};
    int result = check(worktree, &move, authority, out, err);
    return runner_discard_quarantine(worktree, err) < 0 ? -1 : result;
}

/* Fails with ERR_DENIED to refuse. */
static int check_and_move(struct worktree *worktree, const char *side,
                          const struct publish_authority *authority, struct publish_result *result,
                          struct faults *faults, struct error *err)
{
    CLEANUP(move_done) struct pending_move move = {side, result->new_commit, .quarantine.pack = -1};
    int checked = check(worktree, &move, authority, faults, err);
    result->old_commit = xstrdup_optional(move.real);
    if (checked < 0)
        return -1;
    if (faults->count > 0)
        return error_set(err, ERR_DENIED, "it changes paths that this token may not commit");

    const struct proposal proposal = {move.real, move.tip, .base = move.base.commit};
    const struct publish_move passed = {result->branch, move.real, move.tip,
                                        &move.quarantine.commits};
    if (lfs_import(worktree, &move.quarantine, err) < 0 ||
        authority->confirm(authority->context, &passed, err) < 0)
        return -1;
    if (intent_apply(worktree, side, &move.quarantine, &proposal, err) < 0)
        return err->code != ERR_CONFLICT ? -1
               : side ? error_set(err, ERR_DENIED, "the host has changed it meanwhile")
                      : refuse_moved(worktree, err);
    if (!side)
        beneath_remove(worktree->private_fd, HOST_TIP);
    strings_add_all(&result->commits, &move.quarantine.commits);
    result->status = PUBLISH_DONE;
    return 0;
}

int move_publish(struct worktree *worktree, const char *side,
                 const struct publish_authority *authority, struct publish_result *result,
                 struct error *err)
{
    CLEANUP(faults_done) struct faults faults = {0};
    if (check_and_move(worktree, side, authority, result, &faults, err) < 0) {
        if (err->code != ERR_DENIED)
            return -1;
        struct buf message = {0};
        buf_printf(&message, "%s was not published: %s", result->branch, err->message);
        if (faults.count > 0)
            faults_explain(&faults, result->new_commit, result, &message);
        result->status = PUBLISH_REFUSED;
        result->message = buf_take(&message);
    }
    frozen_files_follow(worktree, authority);
    pins_update(worktree);
    return runner_discard_quarantine(worktree, err) < 0 ? -1 : layout_update(worktree, err);
}
