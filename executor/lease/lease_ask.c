#include "executor/lease/lease_ask.h"

#include "client/ask.h"

static int await_answer(struct ask *ask, const struct ask_terms *terms,
                        const struct ask_question *question, const struct ask_waiter *waiter,
                        struct error *err)
{
    if (terms->never_wait)
        return error_set(err, ERR_NEEDS_APPROVAL,
                         "needs approval: %s \"%s\"\n  run without --no-ask to wait for one",
                         question->action, question->resource);
    waiter->waiting(waiter->context, ask->approval);
    if (ask_wait_unless(ask, waiter->stops, COUNT(waiter->stops), err) < 0)
        return -1;
    if (ask->waiting)
        return error_set(err, ERR_NEEDS_APPROVAL,
                         "needs approval: %s \"%s\"\n  the command gave up before anybody answered",
                         question->action, question->resource);
    return 0;
}

int lease_ask(const struct lease *lease, const struct ask_terms *terms,
              const struct ask_question *question, const struct ask_waiter *waiter,
              json_t **approval, struct error *err)
{
    CLEANUP(ask_done) struct ask ask = {lease->client, lease->secret, .run = lease->run};
    CLEANUP(json_free)
    json_t *body = json_pack("{s:o, s:o}", "action", json_bytes(question->action), "resource",
                             json_bytes(question->resource));
    ask_set_timeout(body, terms->timeout_ms);
    int result = ask_begin(&ask, body, err);
    if (result == 0 && ask.waiting)
        result = await_answer(&ask, terms, question, waiter, err);
    if (approval)
        *approval = json_incref(ask.approval);
    return result;
}
