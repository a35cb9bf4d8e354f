#include "server/api/lease_status.h"

#include "server/approval/admission.h"

#define AWAIT_MS 3000

const char *lease_status_name(enum lease_status standing)
{
    static const char *const names[] = {
        [STANDING_DENIED] = "denied",   [STANDING_REVOKED] = "revoked",
        [STANDING_EXPIRED] = "expired", [STANDING_KILLED] = "killed",
        [STANDING_LIVE] = "live",
    };
    return names[standing];
}

enum lease_status lease_status_of(const struct call *call, struct run *run,
                                  struct token_entry **entry, struct error *why)
{
    const struct state *state = &call->server->state;
    if (state_live_token(state, run->token, call->now_s, entry, why) < 0)
        return why->code == ERR_REVOKED   ? STANDING_REVOKED
               : why->code == ERR_EXPIRED ? STANDING_EXPIRED
                                          : STANDING_DENIED;
    if (run->phase != RUN_OPEN) {
        error_format(why, ERR_DENIED, "run %s %s", run->id,
                     run->phase == RUN_FINISHED ? "has finished" : "was ended by `writ kill`");
        return STANDING_KILLED;
    }
    int64_t version = state_version(state, *entry);
    if (run->allowed_version == version)
        return STANDING_LIVE;

    struct judge judge = judge_for(call->server, *entry);
    judge.chain.project = &run->project;
    if (admission_review(&judge, run, why) < 0)
        return STANDING_DENIED;
    run->allowed_version = version;
    return STANDING_LIVE;
}

static bool is_silent(const struct call *call, const struct run *run)
{
    return run->has_left || run_silent_for(run, call->server->options.lease_ms);
}

json_t *runs_to_json(const struct call *call, struct run *run)
{
    struct token_entry *entry = NULL;
    struct error why;
    const char *state = is_silent(call, run)
                            ? "silent"
                            : lease_status_name(lease_status_of(call, run, &entry, &why));
    json_t *object = run_to_json(run);
    json_put(object, "state", json_bytes(state));
    return object;
}

static void awaited_done(void *note)
{
    strings_done(note);
}

static struct strings *awaited_by(struct call *call)
{
    static const struct note_kind kind = {sizeof(struct strings), awaited_done};
    return call_note(call, &kind);
}

static bool until_runs_end(struct call *call, bool last)
{
    const struct hash_table *open_runs = &call->server->state.runs_by_id;
    const struct strings *ids = awaited_by(call);
    for (size_t i = 0; i < ids->count && !last; i++) {
        const struct run *run = table_find(open_runs, ids->items[i]);
        if (run && !is_silent(call, run))
            return false;
    }
    json_t *ended = json_array();
    json_t *unanswered = json_array();
    for (size_t i = 0; i < ids->count; i++) {
        struct run *run = table_find(open_runs, ids->items[i]);
        if (run && !run->has_left)
            json_array_append_new(unanswered, runs_to_json(call, run));
        else
            json_array_append_new(ended, json_bytes(ids->items[i]));
    }
    call_put(call, "runs_ended", ended);
    call_put(call, "runs_unanswered", unanswered);
    return true;
}

void runs_await(struct call *call, const struct strings *ids)
{
    strings_add_all(awaited_by(call), ids);
    call_wait(call, until_runs_end, AWAIT_MS);
}
