#include "server/api/check.h"

#include "base/alloc.h"
#include "policy/tools/explanation.h"
#include "server/api/routes.h"
#include "server/approval/ruling.h"

/* What the rules say, before any approval. */
static int explain(struct call *call, struct judge judge, const struct question *question,
                   struct error *err)
{
    bool wanted = false;
    if (json_get_bool(call->body, "explain", OPTIONAL, &wanted, err) < 0)
        return -1;
    if (!wanted)
        return 0;
    CLEANUP(json_free) json_t *parts = json_array();
    struct explanation explanation = {.parts = parts};
    struct decision decision;
    judge.chain.explanation = &explanation;
    if (question_decide(&judge, question, &decision, err) < 0)
        return -1;
    call_put(call, "parts", TAKE(parts));
    call_put(call, "parts_omitted", json_integer((json_int_t)explanation.omitted));
    return 0;
}

int check_reply(struct call *call, struct judge judge, struct error *err)
{
    CLEANUP(string_free) char *action = NULL;
    CLEANUP(string_free) char *resource = NULL;
    CLEANUP(string_free) char *directory = NULL;
    bool sandboxed = false;
    if (json_get_text(call->body, "action", REQUIRED, &action, err) < 0 ||
        json_get_text(call->body, "resource", REQUIRED, &resource, err) < 0 ||
        call_path(call, "directory", OPTIONAL, &directory, err) < 0 ||
        json_get_bool(call->body, "sandboxed", OPTIONAL, &sandboxed, err) < 0)
        return -1;
    struct question question = {action, resource, .repo = judge.claims->repo,
                                .directory = directory, .sandboxed = sandboxed};
    struct ruling ruling;
    if (ruling_make(&judge, &question, &ruling, err) < 0)
        return -1;
    metrics_add(&call->server->metrics.checks[ruling.decision.effect], 1);
    call_put_decision(call, &ruling.decision);
    return explain(call, judge, &question, err);
}

int check_decide(struct call *call, struct error *err)
{
    return check_reply(call, judge_for(call->server, call->bearer), err);
}
