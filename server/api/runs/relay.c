/* A request for an upstream: judged, held for approval, counted and audited here, and then the
 * broker's. */
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "policy/pattern/name.h"
#include "policy/pattern/secret_route.h"
#include "server/api/relay_request.h"
#include "server/api/routes.h"
#include "server/api/runs/approval_ask.h"
#include "server/api/runs/approval_wait.h"
#include "server/api/runs/relay_git.h"
#include "server/api/tokens/tokens.h"
#include "server/broker/broker.h"
#include "server/broker/header.h"
#include "server/broker/method_override.h"
#include "server/broker/transfer.h"
#include "server/broker/vault.h"

/* A client that leaves makes no noise, so a held request is looked at. */
#define LOOK_EVERY_MS 500

struct relay_note {
    char *route;               /* what the broker is asked for, as a resource */
    char *approval;            /* the id of the one for which that is held, or NULL */
    struct transfer *transfer; /* for the broker, once the call has succeeded */
};

static void relay_note_done(void *note)
{
    struct relay_note *relay = note;
    string_free(&relay->route);
    string_free(&relay->approval);
    transfer_free(&relay->transfer);
}

static struct relay_note *note_of(struct call *call)
{
    static const struct note_kind kind = {sizeof(struct relay_note), relay_note_done};
    return call_note(call, &kind);
}

static void hand_to_broker(struct call *call)
{
    struct relay_note *note = note_of(call);
    broker_submit(call->server->broker, TAKE(note->transfer));
}

static bool may_override_method(const struct call *call)
{
    if (method_override_in_query(span_of(http_raw_query(call->exchange))))
        return true;
    struct span body = http_body(call->exchange);
    if (body.len == 0)
        return false;

    /* Of several Content-Type headers that reach it, an upstream may obey any. */
    CLEANUP(secret_free) char *credential = span_dup(relay_credential(call));
    CLEANUP(strings_done) struct strings headers = {0};
    CLEANUP(buf_done) struct buf types = {0};
    bool has_type = false;
    bool is_encoded = false;
    http_headers(call->exchange, &headers);
    for (size_t i = 0; i < headers.count; i += 2) {
        const char *name = headers.items[i];
        const char *value = headers.items[i + 1];
        if (header_equals(name, "Content-Type") && header_value_passes(value, credential)) {
            buf_add_text(&types, value);
            has_type |= !strchr(name, '_');
        }
        is_encoded |= header_equals(name, "Content-Encoding") && strcasecmp(value, "identity") != 0;
    }
    return (is_encoded && method_override_reads_form(buf_text(&types))) ||
           method_override_in_body(buf_text(&types), body) ||
           (types.len > 0 && !has_type && method_override_in_query(body));
}

static int read_route(struct call *call, struct error *err)
{
    const char *method = http_method(call->exchange);
    const char *path = relay_path(call);
    if (name_check_secret(call->id, err) < 0)
        return -1;
    if (!secret_route_knows_method(span_of(method)))
        return error_set(err, ERR_USAGE, "the broker does not pass on the method %.20s", method);
    CLEANUP(string_free)
    char *text =
        xconcat(call->id, " ", may_override_method(call) ? "*" : method, " ", path[0] ? path : "/");
    CLEANUP(request_done) struct request request = {0};
    if (request_make(ACTION_SECRET, text, NULL, &request, err) < 0)
        return -1;
    note_of(call)->route = TAKE(request.resource);
    return 0;
}

static int judge(struct call *call, struct final_decision *out, struct error *err)
{
    CLEANUP(rights_done) struct rights project = {0};
    struct broker_use use = {call->token, call->id, note_of(call)->route, .project = &project};
    return call_project(call, &project, err) < 0 ? -1 : broker_judge(call->server, &use, out, err);
}

int relay_judge(struct call *call, struct error *err)
{
    struct final_decision final;
    if (read_route(call, err) < 0 || judge(call, &final, err) < 0)
        return -1;
    call->job.alone = final.decision.effect == EFFECT_ASK;
    return 0;
}

static bool until_answer(struct call *call, bool last)
{
    int64_t now_ms = clock_steady_ms();
    if (last && now_ms < call->waiter.deadline_ms) {
        error_format(&call->job.err, ERR_UNREACHABLE, "the server is stopping; try again");
        call->job.failed = true;
        return true;
    }
    if (last)
        call->waiter.deadline_ms = now_ms + MIN(LOOK_EVERY_MS, call_long_poll_ms(call));
    return http_is_abandoned(call->exchange) ||
           !approvals_is_unanswered(call, note_of(call)->approval);
}

static void refuse_unapproved(struct call *call)
{
    call_dialect(call)->refuse(call);
}

/* Leaves *final an ask, and the call waiting, until there is an answer. */
static int await_approval(struct call *call, struct final_decision *final,
                          struct authority *authority, struct error *err)
{
    if (note_of(call)->approval) {
        if (approvals_settle(call, note_of(call)->approval, http_is_abandoned(call->exchange),
                             &final->decision, authority, err) < 0)
            return -1;
    } else if (final->decision.effect == EFFECT_ASK) {
        if (call->confined.ask_s < 0)
            return broker_refuse(&final->decision, note_of(call)->route, err);
        struct question question = broker_question(call->bearer, note_of(call)->route);
        if (tokens_require_requests(call->bearer, err) < 0 ||
            approvals_queue(call, &question, final, &note_of(call)->approval, err) < 0)
            return -1;
    }
    if (final->decision.effect == EFFECT_ASK)
        call_wait(call, until_answer, MIN(LOOK_EVERY_MS, call_long_poll_ms(call)));
    if (final->decision.effect != EFFECT_DENY)
        return 0;
    /* To fail here would undo the closing of the approval. */
    call->respond = refuse_unapproved;
    (void)broker_refuse(&final->decision, note_of(call)->route, &call->job.err);
    return 0;
}

static int prepare_transfer(struct call *call, const struct authority *authority, struct error *err)
{
    const struct server *server = call->server;
    const json_t *item = json_object_get(state_items(&server->state, ITEM_SECRET), call->id);
    CLEANUP(binding_done) struct binding binding = {0};
    CLEANUP(secret_free) char *key = NULL;
    CLEANUP(string_free) char *url = NULL;
    if (broker_start(server->broker, err) < 0 ||
        vault_open(server->home, call->id, item, &binding, &key, err) < 0 ||
        binding_target(&binding, relay_path(call), http_raw_query(call->exchange), &url, err) < 0)
        return -1;
    CLEANUP(secret_free) char *credential = span_dup(relay_credential(call));
    struct transfer_plan plan = {call->token,
                                 credential,
                                 call->id,
                                 key,
                                 &binding,
                                 url,
                                 note_of(call)->route,
                                 *authority,
                                 binding.git ? relay_git_classify(call) : GIT_NONE};
    return transfer_new(&plan, call->exchange, &note_of(call)->transfer, err);
}

int relay_begin(struct call *call, struct error *err)
{
    struct final_decision final;
    struct authority authority = {0};
    if (judge(call, &final, err) < 0 || relay_git_judge(call, err) < 0)
        return -1;
    if (call->until)
        return 0;
    if (await_approval(call, &final, &authority, err) < 0)
        return -1;
    if (final.decision.effect != EFFECT_ALLOW)
        return 0;
    struct store *store = call->server->store;
    if (tokens_spend(store, call->bearer, BUDGET_REQUESTS, err) < 0 ||
        prepare_transfer(call, &authority, err) < 0)
        return -1;
    call->respond = hand_to_broker;
    struct author author = call_author(call);
    json_t *detail = json_pack("{s:o, s:o}", "method", json_bytes(http_method(call->exchange)),
                               "path", json_bytes(relay_path(call)));
    const char *approval = final.approval ? final.approval->id : note_of(call)->approval;
    if (approval)
        json_put(detail, "approval", json_bytes(approval));
    relay_git_describe(call, detail);
    return audit_write(store, &author, "secret.use", call->id, detail, err);
}
