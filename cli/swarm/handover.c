#include "cli/swarm/handover.h"

#include "base/alloc.h"
#include "cli/swarm/needs.h"
#include "cli/worktree/receipts.h"
#include "git/repo/optional.h"

/* A need in the same worktree, or in another repository, only has to end first. */
static bool is_source(const struct worker *worker, const struct worker *need)
{
    return worker->repo && optional_equal(worker->repo, need->repo) &&
           !optional_equal(worker->task->worktree, need->task->worktree);
}

int handover_check(struct swarm *swarm, const struct worker *worker, struct error *err)
{
    for (size_t i = 0; i < worker->task->need_count && worker->state == WORKER_QUEUED; i++)
        if (is_source(worker, &swarm->workers[worker->task->needs[i]]))
            return repo_context_switch(swarm->repository, worker->repo, err) < 0
                       ? error_wrap(err, "\"needs\"")
                       : 0;
    return 0;
}

int handover_make(struct swarm *swarm, struct worker *worker, struct error *err)
{
    CLEANUP(refs_done) struct refs sources = {0};
    for (size_t i = 0; i < worker->task->need_count; i++) {
        const struct worker *need = &swarm->workers[worker->task->needs[i]];
        CLEANUP(string_free) char *commit = worker_commit(need);
        if (!commit || !is_source(worker, need))
            continue;
        refs_add(&sources, need->task->actor, commit);
        const char *branch = NULL;
        const json_t *tip = NULL;
        json_object_foreach (need->branches, branch, tip)
            refs_add(&sources, branch, json_string_value(tip));
    }
    for (size_t i = 0; i < swarm->count; i++)
        if (needs_follows(worker->task, i) &&
            needs_same_worktree(worker->task, swarm->workers[i].task))
            strings_add_all(&worker->litter, &swarm->workers[i].litter);
    strings_sort_unique(&worker->litter);
    if (sources.count == 0)
        return 0;

    if (repo_context_switch(swarm->repository, worker->repo, err) < 0)
        return -1;
    struct worktree_options options =
        repo_worktree_options(swarm->repository, worker->task->worktree);
    CLEANUP(worktree_close) struct worktree *made = NULL;
    if (worktree_open(&options, &made, err) < 0)
        return -1;
    worktree_close(&made);
    CLEANUP(worktree_close) struct worktree *worktree = NULL;
    CLEANUP(branch_move_done) struct branch_move move = {0};
    if (worktree_open_existing(&options, &worktree, err) < 0)
        return -1;
    return manage_take_in(worktree, &sources, receipts_issuer(swarm->repository), &move, err);
}
