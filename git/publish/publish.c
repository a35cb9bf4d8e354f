#include "git/publish/publish.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "git/private/base_branch.h"
#include "git/private/layout.h"
#include "git/private/mirror.h"
#include "git/private/pins.h"
#include "git/private/private.h"
#include "git/private/runners.h"
#include "git/publish/commit_check.h"
#include "git/publish/frozen_files.h"
#include "git/publish/intent.h"
#include "git/publish/lfs.h"
#include "git/repo/beneath.h"
#include "git/repo/optional.h"
#include "git/repo/real_refs.h"

/* Where a worker finds the commit that the host has moved its branch to. */
#define HOST_TIP "refs/writ/host"

struct attempt {
    const struct publish_authority *authority;
    struct publish_result *result;
};

/* *out stays NULL if there is nothing to publish. */
static int find_tip(const struct worktree *worktree, char **out, struct error *err)
{
    const struct record *record = &worktree->record;
    CLEANUP(string_free) char *tip = NULL;
    if (record->branch && refs_resolve(worktree->private_fd, record->branch, &tip, err) < 0)
        return -1;
    /* `git am` moves the branch step by step, so look for it only after reading the tip. */
    if (tip && !optional_equal(tip, record->synced) && !private_is_rebasing(worktree))
        *out = TAKE(tip);
    return 0;
}

char *worktree_unpublished_tip(struct worktree *worktree)
{
    struct error ignored;
    char *tip = NULL;
    if (worktree->live < 0 ||
        record_load(worktree->layout.state, &worktree->record, &ignored) < 0 ||
        find_tip(worktree, &tip, &ignored) < 0)
        return NULL;
    return tip;
}

/* Why the worker's next commits will stay private, or NULL if they will not. */
static char *explain_private(const struct worktree *worktree)
{
    const struct record *record = &worktree->record;
    if (private_is_rebasing(worktree))
        return xstrdup(
            "a rebase is under way; nothing is published until it is finished or aborted");
    CLEANUP(head_done) struct head head = {0};
    struct error ignored;
    if (refs_read_head(worktree->private_fd, worktree->private_fd, &head, &ignored) < 0)
        return NULL;
    if (!record->branch)
        return optional_equal(head.commit, record->synced)
                   ? NULL
                   : xasprintf(
                         "HEAD is detached on the host, so commits stay private\n  to publish "
                         "them, first run on the host, in %s: git switch -c BRANCH",
                         worktree->layout.root);
    if (optional_equal(head.branch, record->branch))
        return NULL;
    const char *own = refs_short_name(record->branch);
    return xasprintf("HEAD is %s%s, and only %s is published, so commits made there stay private\n"
                     "  to publish them, in a run in this worktree: git switch -C %s",
                     head.branch ? "on " : "detached",
                     head.branch ? refs_short_name(head.branch) : "", own, own);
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

/* Fails with ERR_DENIED to refuse. */
static int check_and_move(struct worktree *worktree, const struct attempt *attempt,
                          struct faults *faults, struct error *err)
{
    const struct publish_authority *authority = attempt->authority;
    struct publish_result *result = attempt->result;
    CLEANUP(head_done) struct head base = {0};
    if (authority->allow_branch(authority->context, result->branch, err) < 0 ||
        check_host_idle(worktree, err) < 0 || base_branch_find(worktree, &base, err) < 0 ||
        real_refs_resolve(&worktree->checkouts, worktree->record.branch, &result->old_commit, err) <
            0)
        return -1;

    const struct proposal proposal = {result->old_commit, result->new_commit, base.commit};
    CLEANUP(quarantine_done) struct quarantine quarantine = {.pack = -1};
    if (quarantine_fill(worktree, &proposal, &quarantine, err) < 0 ||
        check_host_move(worktree, &quarantine, &proposal, err) < 0 ||
        commit_check(worktree, &quarantine, &proposal, authority, faults, err) < 0)
        return -1;
    if (faults->count > 0)
        return error_set(err, ERR_DENIED, "it changes paths that this token may not commit");

    const struct publish_move move = {result->branch, proposal.old, proposal.new,
                                      &quarantine.commits};
    if (lfs_import(worktree, &quarantine, err) < 0 ||
        authority->confirm(authority->context, &move, err) < 0)
        return -1;
    if (intent_carry_out(worktree, &quarantine, &proposal, err) < 0)
        return err->code == ERR_CONFLICT ? refuse_moved(worktree, err) : -1;
    beneath_remove(worktree->private_fd, HOST_TIP);
    strings_add_all(&result->commits, &quarantine.commits);
    result->status = PUBLISH_DONE;
    return 0;
}

static int publish_tip(struct worktree *worktree, const struct attempt *attempt, struct error *err)
{
    struct publish_result *result = attempt->result;
    CLEANUP(faults_done) struct faults faults = {0};
    if (check_and_move(worktree, attempt, &faults, err) < 0) {
        if (err->code != ERR_DENIED)
            return -1;
        struct buf message = {0};
        buf_printf(&message, "%s was not published: %s", result->branch, err->message);
        if (faults.count > 0)
            faults_explain(&faults, result->new_commit, result, &message);
        result->message = buf_take(&message);
    }
    frozen_files_follow(worktree, attempt->authority);
    pins_update(worktree);
    return runner_discard_quarantine(worktree, err) < 0 ? -1 : layout_update(worktree, err);
}

static int publish_locked(struct worktree *worktree, void *argument, struct error *err)
{
    const struct attempt *attempt = argument;
    struct publish_result *result = attempt->result;
    if (layout_update(worktree, err) < 0 || intent_settle(worktree, err) < 0 ||
        find_tip(worktree, &result->new_commit, err) < 0)
        return -1;
    if (worktree->record.branch)
        result->branch = xstrdup(refs_short_name(worktree->record.branch));
    CLEANUP(string_free) char *why_private = explain_private(worktree);
    if (result->new_commit) {
        if (why_private)
            state_notice(worktree, "%s", why_private);
        return publish_tip(worktree, attempt, err);
    }
    frozen_files_follow(worktree, attempt->authority);
    result->status = why_private ? PUBLISH_PRIVATE : PUBLISH_NOTHING;
    result->message = TAKE(why_private);
    return 0;
}

int worktree_publish(struct worktree *worktree, const struct publish_authority *authority,
                     struct publish_result *out, struct error *err)
{
    CLEANUP(publish_result_done) struct publish_result result = {0};
    if (worktree->live < 0)
        result.status = PUBLISH_NOTHING;
    else if (state_locked(worktree, publish_locked, &(struct attempt){authority, &result}, err) < 0)
        return -1;
    *out = result;
    result = (struct publish_result){0};
    return 0;
}

void publish_result_done(struct publish_result *result)
{
    free(result->branch);
    free(result->old_commit);
    free(result->new_commit);
    free(result->message);
    strings_done(&result->commits);
    strings_done(&result->paths);
    *result = (struct publish_result){0};
}
