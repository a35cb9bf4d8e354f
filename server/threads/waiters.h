/* Replies that wait for a change, on a thread of their own so that a slow disk delays none. */
#pragma once

#include "server/state/state.h"

struct waiter {
    /*
     * Called under the read lock: at once, after each waiters_wake, and with `last` at the
     * deadline. Gives true when it has finished, and it may then be freed. When `last` is set it
     * must, unless it moves a deadline that has passed: `last` comes early if the server stops.
     */
    bool (*poll)(void *context, bool last);
    void *context;
    int64_t deadline_ms; /* of clock_steady_ms() */
};

struct waiters;

MUST_USE int waiters_start(struct state *state, struct waiters **out, struct error *err);

/* From any thread. */
void waiters_add(struct waiters *waiters, struct waiter *waiter);
void waiters_wake(struct waiters *waiters);

/* From now on every deadline has passed. */
void waiters_hurry(struct waiters *waiters);

/* None may be waiting. */
void waiters_free(struct waiters **waiters);
