/* One question put to the server, and the wait for its answer if somebody must approve it. */
#pragma once

#include "client/client.h"

/* While the server is away there is no connection to poll: step again after this long. */
#define ASK_RETRY_MS 250

/* Set the first four, which are borrowed, and leave the rest zero. */
struct ask {
    struct client *client; /* busy until the ask is settled */
    const char *bearer;    /* a token, or the lease of `run` */
    const char *run;       /* or NULL */
    bool keep;             /* leave an approval for admission to use */

    bool allowed;
    json_t *approval; /* the newest approval object; NULL if nobody had to be asked */
    bool waiting;
};

/*
 * `question` is {"action","resource",...} as in docs/api.md. On success the ask is either `allowed`
 * or `waiting`. A refusal fails with ERR_DENIED, or ERR_NEEDS_APPROVAL if nobody answered in time,
 * and a whole message.
 */
MUST_USE int ask_begin(struct ask *ask, const json_t *question, struct error *err);

/*
 * For an ask that is `waiting`, with the same results. It does not block if client_fd() is
 * readable, or is -1 and ASK_RETRY_MS have passed.
 */
MUST_USE int ask_step(struct ask *ask, struct error *err);

/* Blocks until the ask is allowed, or fails. */
MUST_USE int ask_wait(struct ask *ask, struct error *err);

/* Withdraws the ask if it is still waiting. */
void ask_done(struct ask *ask);
