#include "server/api/runs/runs.h"

#include "server/api/routes.h"
#include "server/api/tokens/unsaved_end.h"
#include "server/approval/admission.h"
#include "server/state/changes.h"

#define AWAIT_MS 3000

const char *standing_name(enum standing standing)
{
    static const char *const names[] = {
        [STANDING_DENIED] = "denied",   [STANDING_REVOKED] = "revoked",
        [STANDING_EXPIRED] = "expired", [STANDING_KILLED] = "killed",
        [STANDING_LIVE] = "live",
    };
    return names[standing];
}

enum standing runs_standing(const struct call *call, struct run *run, struct token_entry **entry,
                            struct error *why)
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

static json_t *run_object(const struct call *call, struct run *run)
{
    struct token_entry *entry = NULL;
    struct error why;
    const char *state =
        is_silent(call, run) ? "silent" : standing_name(runs_standing(call, run, &entry, &why));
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
    const struct table *open_runs = &call->server->state.runs_by_id;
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
            json_array_append_new(unanswered, run_object(call, run));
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

static void list_ids(struct state *state, const char *scope, struct strings *out)
{
    READING(state);
    for (size_t i = 0; i < state->run_count; i++)
        if (!scope || run_within(state->runs[i], scope))
            strings_add(out, state->runs[i]->id);
}

int runs_list(struct call *call, struct lookup lookup, struct error *err)
{
    (void)err;
    struct state *state = &call->server->state;
    CLEANUP(strings_done) struct strings ids = {0};
    list_ids(state, lookup.scope, &ids);
    json_t *runs = json_array();
    for (size_t i = 0; i < ids.count; i++) {
        READING(state);
        struct run *run = table_find(&state->runs_by_id, ids.items[i]);
        if (run)
            json_array_append_new(runs, run_object(call, run));
    }
    call_put(call, "runs", runs);
    return 0;
}

int runs_kill(struct call *call, struct error *err)
{
    struct store *store = call->server->store;
    CLEANUP(run_free) struct run *run = NULL;
    bool is_lost = false;
    if (json_get_bool(call->body, "lost", OPTIONAL, &is_lost, err) < 0)
        return -1;
    if (run_fetch(store, call->id, &run, err) < 0 && err->code != ERR_NOT_FOUND)
        return -1;
    const char *scope = call_scope(call);
    if (!run || (scope && !run_within(run, scope)))
        return error_set(err, ERR_NOT_FOUND, "there is no run %.100s%s; see `writ ps`", call->id,
                         scope ? " of this token or its descendants" : "");

    struct author author = call_author(call);
    if (!is_lost)
        unsaved_end_prepare(call, json_pack("{s:s}", "run", run->id));
    if (!is_lost && change_kill_run(store, &author, run, err) < 0)
        return -1;
    if (!is_lost)
        unsaved_end_suffices(call);
    const struct token_entry *token = table_find(&call->server->state.tokens_by_id, run->token);
    if (is_lost && run->phase < RUN_LOST && change_lose_run(store, &author, run, token, err) < 0)
        return -1;
    runs_await(call, &(struct strings){&run->id, 1});
    return 0;
}
