/* Decisions for the bearer. */
#include "base/alloc.h"
#include "server/api/routes.h"
#include "server/question.h"

int check_decide(struct call *call, struct error *err)
{
    CLEANUP(string_free) char *action = NULL;
    CLEANUP(string_free) char *resource = NULL;
    if (json_get_text(call->body, "action", REQUIRED, &action, err) < 0 ||
        json_get_text(call->body, "resource", REQUIRED, &resource, err) < 0)
        return -1;
    struct judge judge = judge_for(call->server, call->bearer);
    struct question question = {.action = action, .resource = resource};
    struct decision decision;
    if (question_decide(&judge, &question, &decision, err) < 0)
        return -1;
    call_put(call, "decision", json_bytes(effect_name(decision.effect)));
    call_put(call, "reason", json_bytes(decision.reason));
    call_put(call, "rule", json_bytes(decision.rule));
    return 0;
}
