#include "cli/swarm/resume.h"

#include "base/alloc.h"
#include "cli/kit/lookup.h"
#include "git/repo/optional.h"

/* A token that this fails to revoke shows when its paths are minted again. */
static void revoke_leftovers(struct swarm *swarm)
{
    const char *actor = NULL;
    json_t *entry = NULL;
    CLEANUP(json_free) json_t *body = json_pack("{s:s}", "reason", "the swarm was resumed");
    json_object_foreach (json_object_get(swarm->saved->root, "workers"), actor, entry) {
        struct error ignored;
        const char *id = json_peek_text(entry, "token");
        CLEANUP(json_free) json_t *reply = NULL;
        if (id[0] && lookup_call(&swarm->repository->session, COLLECTION_TOKENS, id, "revoke", body,
                                 &reply, &ignored) == 0)
            json_object_del(entry, "token");
    }
}

static bool needs_have_succeeded(const struct swarm *swarm, const struct task *task)
{
    for (size_t i = 0; i < task->need_count; i++)
        if (!worker_succeeded(&swarm->workers[task->needs[i]]))
            return false;
    return true;
}

void resume_recall(struct swarm *swarm)
{
    revoke_leftovers(swarm);
    for (size_t i = 0; i < swarm->count; i++) {
        struct worker *worker = &swarm->workers[swarm->plan->order[i]];
        const struct task *task = worker->task;
        const json_t *entry = saved_state_entry(swarm->saved, task->actor);
        CLEANUP(string_free) char *check = json_to_bytes(json_object_get(entry, "check"));
        worker->repo = json_to_bytes(json_object_get(entry, "repo"));
        struct error damaged;
        bool stands = json_get_strings(entry, "litter", OPTIONAL, &worker->litter, &damaged) == 0 &&
                      json_equal(json_object_get(entry, "work"), task->work) &&
                      needs_have_succeeded(swarm, task);
        json_object_update(worker->branches, json_object_get(entry, "branches"));
        worker_recall(worker, stands, optional_equal(check, task->check));
    }
}

int resume_begin(struct swarm *swarm, struct error *err)
{
    for (struct worker *worker = swarm->workers; worker < swarm->workers + swarm->count; worker++) {
        json_t *entry = saved_state_entry(swarm->saved, worker->task->actor);
        if (worker->state == WORKER_QUEUED || !worker->task->check)
            worker_forget(worker, worker->state == WORKER_QUEUED ? worker->stage : STAGE_CHECK);
        json_put(entry, "work", json_incref(worker->task->work));
        json_put(entry, "check", json_bytes(worker->task->check));
        json_put(entry, "repo", json_bytes(worker->repo));
    }
    return resume_note(swarm, err);
}

int resume_note(struct swarm *swarm, struct error *err)
{
    for (struct worker *worker = swarm->workers; worker < swarm->workers + swarm->count; worker++) {
        json_t *entry = saved_state_entry(swarm->saved, worker->task->actor);
        json_put(entry, "token",
                 json_bytes(json_string_value(json_object_get(worker->token, "id"))));
        json_object_set(entry, "branches", worker->branches);
        json_put(entry, "litter", json_from_strings(&worker->litter));
    }
    return saved_state_write(swarm->saved, err);
}
