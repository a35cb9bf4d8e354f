/* What a run's executor asks while the run lasts, and at its end. */
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "policy/decide/grant.h"
#include "server/api/access.h"
#include "server/api/lease_status.h"
#include "server/api/routes.h"
#include "server/learning/report.h"
#include "server/state/approval.h"
#include "server/state/changes.h"
#include "server/state/signed_copy.h"

static void put_end(struct call *call, enum lease_status standing, const char *reason)
{
    call_put(call, "state", json_bytes(lease_status_name(standing)));
    call_put(call, "reason", json_bytes(reason));
}

static void put_live(struct call *call, const struct run *run, const struct token_entry *entry,
                     int64_t version, bool changed)
{
    const struct server *server = call->server;
    struct error err;
    CLEANUP(secret_free) char *token = NULL;
    if (changed && signed_copy_newest(server, entry, &token, &err) < 0) {
        put_end(call, STANDING_DENIED, err.message);
        return;
    }
    call_put(call, "state", json_bytes(lease_status_name(STANDING_LIVE)));
    call_put(call, "version", json_integer(version));
    call_put(call, "expires_at", json_integer(token_entry_expiry(entry)));
    if (!changed)
        return;
    struct chain chain;
    token_entry_chain(entry, &chain);
    chain.repo = run->repo;
    chain.project = &run->project;
    call_put(call, "grant", grant_to_json(&chain, server->state.policy));
    call_put(call, "token", json_bytes(token));
}

static bool is_held_for(const struct approval *approval, const struct run *run)
{
    return approval->state == APPROVAL_PENDING && approval->ask.run && !approval->ask.right &&
           strcmp(approval->ask.run, run->id) == 0 &&
           strcmp(approval->ask.question.action, "secret") == 0;
}

/* Changes with the requests that the broker holds for the run. Appends them to any `out`. */
static uint64_t list_held(const struct state *state, const struct run *run, json_t *out)
{
    uint64_t stamp = 0;
    for (size_t i = 0; i < state->approvals.count; i++) {
        const struct approval *approval = state->approvals.items[i];
        if (!is_held_for(approval, run))
            continue;
        stamp = stamp * 1000003 + (uint64_t)approval->sequence;
        if (out)
            json_array_append_new(out, approval_to_json(approval));
    }
    return stamp;
}

/* Replies if the run has something to learn, or if this is the last chance. */
static bool until_news(struct call *call, bool last)
{
    const struct state *state = &call->server->state;
    struct run *run = table_find(&state->runs_by_id, call->id);
    if (!run) {
        put_end(call, STANDING_KILLED, "the run has finished");
        return true;
    }
    struct token_entry *entry = NULL;
    struct error why;
    enum lease_status standing = lease_status_of(call, run, &entry, &why);
    if (standing != STANDING_LIVE) {
        put_end(call, standing, why.message);
        return true;
    }
    int64_t version = state_version(state, entry);
    bool changed = version != json_integer_value(json_object_get(call->body, "version"));
    bool waits = json_is_true(json_object_get(call->body, "wait"));
    uint64_t held = list_held(state, run, NULL);
    if (!changed && !last && held == run->held_told)
        return false;
    if (waits)
        run->held_told = held;
    if (held) {
        call_put(call, "held", json_array());
        list_held(state, run, json_object_get(call->reply, "held"));
    }
    put_live(call, run, entry, version, changed);
    return true;
}

int lease_renew(struct call *call, struct error *err)
{
    const struct server *server = call->server;
    int64_t version = 0;
    bool wait = false;
    if (json_get_integer(call->body, "version", OPTIONAL, 0, INT64_MAX, &version, err) < 0 ||
        json_get_bool(call->body, "wait", OPTIONAL, &wait, err) < 0)
        return -1;
    struct run *run = table_find(&server->state.runs_by_id, call->id);
    if (!run)
        return 0; /* for lease_explain_end */
    run->heard_ms = clock_steady_ms();
    if (until_news(call, !wait))
        return 0;

    /* Expiry is no change in the store, so nothing would wake the call for it. */
    const struct token_entry *entry = table_find(&server->state.tokens_by_id, run->token);
    int64_t left_ms = token_entry_expiry(entry) * 1000 - clock_now_ms() + 1;
    int64_t period_ms = server->options.lease_ms / 3;
    call_wait(call, until_news, left_ms < period_ms ? left_ms : period_ms);
    return 0;
}

int lease_explain_end(struct call *call, struct lookup lookup, struct error *err)
{
    CLEANUP(run_free) struct run *run = NULL;
    if (run_fetch(lookup.store, call->id, &run, err) < 0)
        return -1;
    READING(&call->server->state);
    struct token_entry *entry = NULL;
    struct error why = {0};
    enum lease_status standing = lease_status_of(call, run, &entry, &why);
    put_end(call, standing == STANDING_LIVE ? STANDING_KILLED : standing, why.message);
    return 0;
}

int lease_confine(struct call *call, struct error *err)
{
    const struct run *run = table_find(&call->server->state.runs_by_id, call->id);
    if (!run)
        return error_set(err, ERR_NOT_FOUND, "run %s has ended", call->id);
    int64_t ask_s = 0;
    if (access_require_run_key(call, run, err) < 0 ||
        json_get_integer(call->body, "ask_seconds", OPTIONAL, -1, APPROVAL_TTL_MAX_S, &ask_s, err) <
            0)
        return -1;
    call_confine(call, run, ask_s);
    return 0;
}

int lease_set_ports(struct call *call, struct error *err)
{
    struct store *store = call->server->store;
    CLEANUP(run_free) struct run *run = NULL;
    if (run_fetch(store, call->id, &run, err) < 0)
        return -1;
    return run_set_ports(store, run, call->body, err);
}

/* So that on a full disk nobody waits for a run that has gone. */
static void note_unsaved_end(struct job *job, const struct error *cause)
{
    (void)cause;
    const struct call *call = job->context;
    struct state *state = &call->server->state;
    struct run *run = table_find(&state->runs_by_id, call->id);
    if (run)
        run->has_left = state->runs_affected = true;
}

int lease_finish(struct call *call, struct error *err)
{
    call->job.unsaved = note_unsaved_end;
    struct store *store = call->server->store;
    json_t *report = NULL;
    CLEANUP(run_free) struct run *run = NULL;
    if (json_get_member(call->body, "report", OPTIONAL, JSON_OBJECT, &report, err) < 0 ||
        run_fetch(store, call->id, &run, err) < 0)
        return -1;
    if (run->phase == RUN_FINISHED)
        return 0;

    if (report_note(call->server, run, call->body, err) < 0)
        return -1;
    struct author author = {run->actor, run->token, call->now_s};
    if (run_end(store, run, RUN_FINISHED, err) < 0 ||
        audit_write(store, &author, "run.finish", run->id, json_incref(call->body), err) < 0)
        return -1;
    const struct token_entry *entry = table_find(&call->server->state.tokens_by_id, run->token);
    if (!run->single_run || !entry || token_entry_state(entry, call->now_s) != TOKEN_LIVE)
        return 0;
    struct author system = author_system();
    return change_revoke(store, &system, entry, "its single run finished", err);
}
