#include "executor/lease/lease_ask.h"

#include "client/ask.h"

static int fail_unanswered(const struct ask_question *question, const char *why, struct error *err)
{
    return error_set(err, ERR_NEEDS_APPROVAL, "needs approval: %s \"%s\"\n  %s",
                     question->right ? "the right" : question->action,
                     question->right ? question->right : question->resource, why);
}

static int await_answer(struct client_ask *ask, const struct ask_terms *terms,
                        const struct ask_question *question, const struct ask_waiter *waiter,
                        struct error *err)
{
    if (terms->never_wait)
        return fail_unanswered(question, "run without --no-ask to wait for one", err);
    waiter->waiting(waiter->context, ask->approval);
    if (ask_wait_unless(ask, waiter->stops, COUNT(waiter->stops), err) < 0)
        return -1;
    return ask->waiting
               ? fail_unanswered(question, "the command gave up before anybody answered", err)
               : 0;
}

static json_t *describe(const struct ask_question *question, const struct ask_terms *terms)
{
    json_t *body = question->right ? json_pack("{s:o, s:o}", "right", json_bytes(question->right),
                                               "justification", json_bytes(question->justification))
                                   : json_pack("{s:o, s:o}", "action", json_bytes(question->action),
                                               "resource", json_bytes(question->resource));
    if (question->not_personal)
        json_put(body, "personal", json_false());
    if (question->not_obeyed)
        json_put(body, "obeyed", json_false());
    bool shortens = question->timeout_ms > 0 &&
                    (terms->timeout_ms == 0 || question->timeout_ms < terms->timeout_ms);
    ask_set_timeout(body, shortens ? question->timeout_ms : terms->timeout_ms);
    return body;
}

int lease_ask(const struct lease *lease, const struct ask_terms *terms,
              const struct ask_question *question, const struct ask_waiter *waiter,
              json_t **approval, struct error *err)
{
    CLEANUP(ask_done) struct client_ask ask = {lease->client, lease->secret, .run = lease->run};
    CLEANUP(json_free) json_t *body = describe(question, terms);
    int result = ask_begin(&ask, body, err);
    if (result == 0 && ask.waiting)
        result = await_answer(&ask, terms, question, waiter, err);
    if (approval)
        *approval = json_incref(ask.approval);
    return result;
}
