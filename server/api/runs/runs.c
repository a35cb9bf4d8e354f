/* Listing runs, and killing one. */
#include "server/api/lease_status.h"
#include "server/api/routes.h"
#include "server/api/tokens/unsaved_end.h"
#include "server/state/changes.h"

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
            json_array_append_new(runs, runs_to_json(call, run));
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
