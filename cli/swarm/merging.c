#include "cli/swarm/merging.h"

#include "base/alloc.h"
#include "cli/kit/local_git.h"
#include "cli/kit/output.h"
#include "cli/merge/queue.h"
#include "git/repo/optional.h"
#include "git/repo/repository.h"

/* The check runs the worker's code, so it is denied what the worker was. */
static json_t *fields_of(const struct task *task)
{
    return json_pack("{s:o, s:O}", "allow", json_from_strings(&task->merge.allow), "deny",
                     json_object_get(task->request, "deny"));
}

/* Switches to the worker's repository. *out borrows from the task. */
static int settle_terms(struct swarm *swarm, const struct worker *worker, struct queue_terms *out,
                        struct error *err)
{
    const struct task *task = worker->task;
    *out = (struct queue_terms){.check = task->merge.check,
                                .no_check = task->merge.no_check,
                                .squash = task->merge.squash,
                                .published_only = true /* all else is a check's litter */};
    CLEANUP(string_free) char *check = NULL;
    if (repo_context_switch(swarm->repository, worker->repo, err) < 0 ||
        queue_find_check(swarm->repository, out, &check, err) < 0)
        return -1;
    if (!check && !out->no_check)
        out->check = task->check;
    return 0;
}

int merging_check(struct swarm *swarm, const struct worker *worker, struct error *err)
{
    struct queue_terms terms;
    if (!worker->task->merge.is_wanted || (!worker->repo && !worker->token))
        return 0;
    if (!worker->repo)
        return error_set(err, ERR_USAGE, "\"merge\" needs a \"repo\"");
    return settle_terms(swarm, worker, &terms, err) < 0 ? error_wrap(err, "\"merge\"") : 0;
}

static bool shares_branch(const struct worker *one, const struct worker *other)
{
    return optional_equal(one->repo, other->repo) &&
           optional_equal(one->task->worktree, other->task->worktree);
}

/* Between a swarm and its --resume, the user may have merged a worktree and removed it. */
static bool was_removed(const struct worker *worker)
{
    CLEANUP(string_free)
    char *branch = repository_worktree_branch(worker->repo, worker->task->worktree);
    return worker->tries == 0 && !branch;
}

/* A branch goes once, in the turn of the last worker that asks for it. */
static bool is_its_turn(const struct swarm *swarm, size_t turn)
{
    const struct worker *worker = &swarm->workers[swarm->plan->order[turn]];
    for (size_t i = turn + 1; i < swarm->count; i++) {
        const struct worker *later = &swarm->workers[swarm->plan->order[i]];
        if (later->task->merge.is_wanted && shares_branch(worker, later))
            return false;
    }
    return worker->task->merge.is_wanted && worker->repo && worker_succeeded(worker) &&
           !was_removed(worker);
}

/* The queue takes only the worktree's own branch, which would pass for all of the work. */
static int require_one_branch(const struct repo_context *repository, const struct worker *worker,
                              struct error *err)
{
    CLEANUP(worktree_close) struct worktree *worktree = NULL;
    CLEANUP(status_done) struct worktree_status status = {0};
    if (json_object_size(worker->branches) > 0 &&
        (repo_open_worktree(repository, worker->task->worktree, &worktree, err) < 0 ||
         manage_heads(worktree, &status, err) < 0 || status_require_base(&status, err) < 0))
        return -1;
    const char *branch = NULL;
    const json_t *tip = NULL;
    json_object_foreach (worker->branches, branch, tip) {
        CLEANUP(buf_done) struct buf lacked = {0};
        if (local_git_run(worker->repo,
                          GIT_ARGS("rev-list", "-1", json_string_value(tip), "--not",
                                   status.base.commit, status.head.commit),
                          &lacked, err) < 0)
            return -1;
        if (lacked.len > 0)
            return error_set(err, ERR_CONFLICT,
                             "it has work on the branch %s, which the queue does not take\n"
                             "  merge that with git, and then: writ swarm --resume",
                             branch);
    }
    return 0;
}

static int merge(struct swarm *swarm, const struct worker *worker, bool quiet, json_t *outcomes,
                 struct error *err)
{
    struct queue_terms terms;
    if (settle_terms(swarm, worker, &terms, err) < 0)
        return -1;
    for (const struct worker *other = swarm->workers; other < swarm->workers + swarm->count;
         other++) {
        if (!shares_branch(worker, other))
            continue;
        if (!worker_succeeded(other))
            return error_set(err, ERR_CONFLICT, "%s works there too, and has not succeeded",
                             other->task->actor);
        if (require_one_branch(swarm->repository, other, err) < 0)
            return -1;
    }
    CLEANUP(json_free) json_t *fields = fields_of(worker->task);
    CLEANUP(strings_done) struct strings names = {0};
    strings_add(&names, worker->task->worktree);
    terms.fields = fields;
    terms.quiet = quiet;
    return queue_merge(swarm->repository, &names, &terms, outcomes, err);
}

static json_t *refusal(const char *name, const struct error *cause)
{
    return json_pack("{s:o, s:s, s:s, s:o}", "name", json_bytes(name), "result", "refused", "error",
                     error_code_name(cause->code), "message", json_bytes(cause->message));
}

void merging_run(struct swarm *swarm, bool quiet)
{
    CLEANUP(json_free) json_t *outcomes = json_array();
    bool goes_on = swarm_release_signals(swarm);
    for (size_t turn = 0; turn < swarm->count && goes_on; turn++) {
        if (!is_its_turn(swarm, turn))
            continue;
        struct worker *worker = &swarm->workers[swarm->plan->order[turn]];
        struct error err;
        fflush(stdout);
        if (merge(swarm, worker, quiet, outcomes, &err) < 0) {
            error_format_context(&err, "cannot merge %s", worker->task->worktree);
            output_failure(&err, false);
            json_array_append_new(outcomes, refusal(worker->task->worktree, &err));
        }
        worker->merge = json_incref(json_array_get(outcomes, json_array_size(outcomes) - 1));
        goes_on = error_code_named(json_peek_text(worker->merge, "error")) != ERR_REVOKED;
    }
    if (!quiet && json_array_size(outcomes) > 0)
        queue_print_summary(outcomes);
}
