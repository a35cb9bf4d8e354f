/*
 * Asks in mid-run, for the supervisor, which must never wait for the server. Each has a child
 * process that does the waiting. The user is told how to approve, or is prompted by the front.
 */
#pragma once

#include "executor/lease/lease_ask.h"
#include "executor/protocol/caller.h"

#define ASKS_MAX_OPEN 64

enum ask_verdict {
    ASK_REFUSED,    /* by a rule or a person, or it could not be put */
    ASK_UNANSWERED, /* within --ask-timeout, or at once with --no-ask */
    ASK_ALLOWED,
};

struct ask_answer {
    uint64_t tag;
    enum ask_verdict verdict;
    struct error why; /* unless it is allowed */
    bool waited;      /* it was put before somebody */
    int64_t version;  /* for a right that is allowed: of a grant that has it */
};

/* Who gets the answer, and the `tag` by which they know it. */
struct ask_recipient {
    void (*answered)(void *context, const struct ask_answer *answer);
    void *context;
    uint64_t tag;
};

struct asks;

/* Borrows all three. It holds no process or descriptor until the first ask. */
MUST_USE struct asks *asks_new(struct lease *lease, const struct ask_terms *terms,
                               const struct caller *caller);

/* Never waits. Unless this fails or the ask is cancelled, asks_serve answers it exactly once. */
MUST_USE int asks_start(struct asks *asks, const struct ask_question *question,
                        struct ask_recipient recipient, struct error *err);

/* Withdraws the ask that has this recipient's context and tag, if it is open. */
void asks_cancel(struct asks *asks, const void *context, uint64_t tag);

/* One descriptor for all of them, or -1. When it is readable, asks_serve does not wait. */
int asks_fd(const struct asks *asks);
void asks_serve(struct asks *asks);

/* After lease_keep: puts the requests that the broker holds before the user, like other asks. */
void asks_show_held(struct asks *asks);

/* Withdraws those that are open, and answers none. */
void asks_free(struct asks **asks);
