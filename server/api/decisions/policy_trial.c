/* Trying things out: a decision for another token or actor, and a policy that is not saved. */
#include "base/alloc.h"
#include "base/formats/document.h"
#include "policy/decide/chain.h"
#include "policy/pattern/name.h"
#include "policy/tools/lint.h"
#include "server/api/decisions/check.h"
#include "server/api/routes.h"

/* An editor asks at every pause in the typing. */
#define DRAFT_LINT_STEPS (LINT_STEPS / 50)

static int decide_for_token(struct call *call, const char *id, struct error *err)
{
    struct token_entry *entry = NULL;
    if (state_live_token(&call->server->state, id, call->now_s, &entry, err) < 0)
        return error_set(err, ERR_NOT_FOUND, "there is no live token %.100s", id);
    struct judge judge = judge_for(call->server, entry);
    judge.trial = true;
    return check_reply(call, judge, err);
}

static int decide_for_actor(struct call *call, const char *actor, struct error *err)
{
    if (name_check_actor(actor, err) < 0)
        return -1;
    struct claims claims;
    return check_reply(call, judge_for_actor(call->server, actor, &claims), err);
}

int trial_decide(struct call *call, struct error *err)
{
    CLEANUP(string_free) char *id = NULL;
    CLEANUP(string_free) char *actor = NULL;
    if (json_get_text(call->body, "token", OPTIONAL, &id, err) < 0 ||
        json_get_text(call->body, "actor", OPTIONAL, &actor, err) < 0)
        return -1;
    if (!id == !actor)
        return error_set(err, ERR_USAGE, "name either a \"token\", by its id, or an \"actor\"");
    return id ? decide_for_token(call, id, err) : decide_for_actor(call, actor, err);
}

static int read_draft(struct server *server, const char *text, struct policy **out,
                      struct error *err)
{
    CLEANUP(document_done) struct document document = {0};
    if (document_parse("the policy", span_of(text), &document, err) < 0)
        return -1;
    if (admin_read_edit(server, document.root, out, err) < 0)
        return document_blame(&document, err);
    return chain_check_admin(*out, err);
}

int trial_validate(struct call *call, struct error *err)
{
    CLEANUP(string_free) char *text = NULL;
    if (json_get_text(call->body, "text", REQUIRED, &text, err) < 0)
        return -1;
    CLEANUP(policy_free) struct policy *policy = NULL;
    struct error fault;
    if (read_draft(call->server, text, &policy, &fault) < 0) {
        call_put(call, "valid", json_false());
        call_put(call, "message", json_bytes(fault.message));
        return 0;
    }
    json_t *document = NULL;
    if (json_parse(policy_text(policy), &document, err) < 0)
        return -1;
    policy_set_managed(policy, call->server->state.managed);
    call->reply = lint_policy(policy, DRAFT_LINT_STEPS);
    call_put(call, "valid", json_true());
    call_put(call, "policy", document);
    return 0;
}
