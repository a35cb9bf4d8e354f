/* One ask of a live run, put to the server on its lease. This blocks: see asks.h for what may not.
 */
#pragma once

#include <poll.h>

#include "executor/lease/lease.h"
#include "executor/protocol/order.h"

/* For one use of `action` on `resource`, or else for a `right` to be granted to the token. */
struct ask_question {
    const char *action;
    const char *resource;
    const char *right;
    const char *justification; /* for a right, or NULL */
    int64_t timeout_ms;        /* or 0; it cannot exceed the run's --ask-timeout */
    bool not_personal;         /* for a file, as in struct request */
    bool not_obeyed;
};

struct ask_waiter {
    /* Called once, if somebody has to answer, with the approval object of docs/openapi.json. */
    void (*waiting)(void *context, json_t *approval);
    void *context;

    /* An event on either withdraws the ask. One that is not needed has the descriptor -1. */
    struct pollfd stops[2];
};

/*
 * 0 if it is allowed, outright or by an approval. ERR_DENIED if it is refused, and
 * ERR_NEEDS_APPROVAL if nobody answered or `terms` forbid the wait. *approval, which may be NULL,
 * is set to the approval as it was last seen, if there was one; the caller owns it.
 */
MUST_USE int lease_ask(const struct lease *lease, const struct ask_terms *terms,
                       const struct ask_question *question, const struct ask_waiter *waiter,
                       json_t **approval, struct error *err);
