/* One question put to the server, and the wait for its answer if somebody must approve it. */
#pragma once

#include <poll.h>

#include "client/client.h"

#define ASK_MAX_STOPS 2
#define ASK_TIMEOUT_MAX_MS (24L * 3600 * 1000)

/* Set the first four, which are borrowed, and leave the rest zero. */
struct client_ask {
    struct client *client; /* busy until the ask is settled */
    const char *bearer;    /* a token, or the lease of `run` */
    const char *run;       /* or NULL */
    bool keep;             /* leave an approval for admission to use */

    bool allowed;
    json_t *approval; /* the newest approval object; NULL if nobody had to be asked */
    bool waiting;
};

/* Sets how long a question waits. 0 leaves that to the server. */
void ask_set_timeout(json_t *question, int64_t timeout_ms);

/*
 * `question` is {"action","resource",...} or {"right",...} (docs/reference/api.md). Then the ask
 * is either `allowed` or `waiting`. A refusal fails with ERR_DENIED, or ERR_NEEDS_APPROVAL if
 * nobody answered in time, and a whole message.
 */
MUST_USE int ask_begin(struct client_ask *ask, const json_t *question, struct error *err);

/* Blocks until the ask is allowed, or fails. */
MUST_USE int ask_wait(struct client_ask *ask, struct error *err);

/* The same, but an event on one of the `stops` ends it too, and leaves the ask `waiting`. */
MUST_USE int ask_wait_unless(struct client_ask *ask, const struct pollfd *stops, size_t count,
                             struct error *err);

/* Withdraws the ask if it is still waiting. */
void ask_done(struct client_ask *ask);
