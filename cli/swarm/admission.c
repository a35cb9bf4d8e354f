#include "cli/swarm/admission.h"

#include <string.h>

#include "agents/launch.h"
#include "base/alloc.h"
#include "cli/agent/sign_in.h"
#include "cli/swarm/handover.h"
#include "cli/swarm/merging.h"
#include "cli/swarm/problems.h"
#include "cli/token/mint.h"
#include "client/enclosing_run.h"

/* `chosen` has the secrets of each agent that was seen before, or the reason why there are none. */
static int sign_in(const struct arguments *arguments, struct session *session, struct task *task,
                   json_t *chosen, struct error *err)
{
    const char *name = task->agent->name;
    CLEANUP(signed_in_done) struct signed_in signed_in = {0};
    if (enclosing_run_exists())
        return error_set(err, ERR_DENIED,
                         "an \"agent\" starts on the host, and this is inside a run");
    if (sign_in_of_token(task->request, task->agent, &signed_in, err) == 0)
        return 0;
    if (!json_object_get(chosen, name))
        json_put(chosen, name,
                 sign_in_choose(arguments, session, task->agent, &signed_in, err) == 0
                     ? json_from_strings(&signed_in.secrets)
                     : json_bytes(err->message));
    const json_t *secrets = json_object_get(chosen, name);
    if (!json_is_array(secrets))
        return error_set(err, ERR_USAGE, "%s", json_string_value(secrets));
    for (size_t i = 0; i < json_array_size(secrets); i++)
        mint_request_allow_model(task->request, json_string_value(json_array_get(secrets, i)));
    return 0;
}

void admission_sign_in(const struct arguments *arguments, struct session *session,
                       struct swarm_plan *plan, json_t *problems)
{
    struct error problem;
    CLEANUP(json_free) json_t *chosen = json_object();
    for (struct task *task = plan->tasks; task < plan->tasks + plan->count; task++)
        if (task->agent && sign_in(arguments, session, task, chosen, &problem) < 0)
            problems_add(problems, task->actor, &problem);
}

static int check_right(const struct worker *worker, struct session *session, const char *action,
                       const char *resource, struct error *err)
{
    CLEANUP(json_free) json_t *reply = NULL;
    CLEANUP(json_free)
    json_t *body = json_pack("{s:s, s:o, s:b}", "action", action, "resource", json_bytes(resource),
                             "sandboxed", true);
    struct client_request request = {.method = "POST",
                                     .path = "/v1/check",
                                     .bearer = json_peek_text(worker->token, "token"),
                                     .body = body};
    if (client_call(session->client, &request, &reply, err) < 0)
        return -1;
    const char *decision = json_peek_text(reply, "decision");
    /* What asks waits in the queue when its turn comes. */
    if (strcmp(decision, "allow") == 0 || strcmp(decision, "ask") == 0)
        return 0;
    return error_set(err, ERR_DENIED, "refused: %s \"%.200s\"\n  %s", action, resource,
                     json_peek_text(reply, "reason"));
}

/* A dry run finds an owner outside the plan, and a token without the paths serves the checks. */
static int mint_stand_in(struct worker *worker, struct session *session, struct error *err)
{
    CLEANUP(json_free) json_t *rehearsal = json_deep_copy(worker->task->request);
    CLEANUP(json_free) json_t *reply = NULL;
    json_put(rehearsal, "dry_run", json_true());
    if (mint_token(session, rehearsal, &reply, err) < 0)
        return -1;
    json_t *request = json_deep_copy(worker->task->request);
    json_object_del(request, "own");
    return worker_mint(worker, session, request, err);
}

static void check_worker(struct worker *worker, struct session *session, json_t *problems)
{
    const struct task *task = worker->task;
    struct error problem;
    if ((task->inherits_paths
             ? mint_stand_in(worker, session, &problem)
             : worker_mint(worker, session, json_deep_copy(task->request), &problem)) < 0) {
        problems_add(problems, task->actor, &problem);
        return;
    }
    CLEANUP(string_free) char *line = NULL;
    if (check_right(worker, session, "worktree", task->worktree, &problem) < 0)
        problems_add(problems, task->actor, &problem);
    if (command_line(task, &line, &problem) < 0 ||
        check_right(worker, session, "exec", line, &problem) < 0)
        problems_add(problems, task->actor, &problem);
    if (task->check && check_right(worker, session, "exec", task->check, &problem) < 0)
        problems_add(problems, task->actor, &problem);
    if (task->inherits_paths)
        worker_revoke(worker, session, "the worker gets another token in its turn");
}

void admission_check(struct swarm *swarm, json_t *problems)
{
    /* Heirs first, so that no dry run meets the owner whom it is to follow. */
    for (size_t i = 0; i < swarm->count; i++)
        if (swarm->workers[i].state == WORKER_QUEUED && swarm->workers[i].task->inherits_paths)
            check_worker(&swarm->workers[i], &swarm->repository->session, problems);
    for (size_t i = 0; i < swarm->count; i++)
        if (swarm->workers[i].state == WORKER_QUEUED && !swarm->workers[i].task->inherits_paths)
            check_worker(&swarm->workers[i], &swarm->repository->session, problems);

    struct error problem;
    for (struct worker *worker = swarm->workers; worker < swarm->workers + swarm->count; worker++)
        if (handover_check(swarm, worker, &problem) < 0 ||
            merging_check(swarm, worker, &problem) < 0)
            problems_add(problems, worker->task->actor, &problem);
}
