#include "server/threads/waiters.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "server/threads/mailbox.h"

/* The mailbox's clock stands still while the machine sleeps, and deadlines do not. */
#define LONGEST_NAP_MS 1000

struct waiters {
    struct state *state;
    struct mailbox mailbox;
    pthread_t thread;
    atomic_bool woken;
    atomic_bool hurried;
    struct waiter **waiting;
    size_t count;
};

static bool poll_one(struct waiters *waiters, struct waiter *waiter, bool last)
{
    READING(waiters->state);
    return waiter->poll(waiter->context, last);
}

/* Polls those that are due and those from `first_new` on. Gives the next deadline. */
static int64_t poll_all(struct waiters *waiters, size_t first_new)
{
    int64_t now_ms = clock_steady_ms();
    int64_t next_ms = now_ms + LONGEST_NAP_MS;
    size_t kept = 0;
    for (size_t i = 0; i < waiters->count; i++) {
        struct waiter *waiter = waiters->waiting[i];
        bool last = waiters->hurried || waiter->deadline_ms <= now_ms;
        if ((last || i >= first_new) && poll_one(waiters, waiter, last))
            continue;
        waiters->waiting[kept++] = waiter;
        if (waiter->deadline_ms < next_ms)
            next_ms = waiter->deadline_ms;
    }
    waiters->count = kept;
    return next_ms;
}

static void *work(void *context)
{
    struct waiters *waiters = context;
    struct mail mail;
    for (int64_t next_ms = 0; mailbox_take(&waiters->mailbox, next_ms, &mail); mail_done(&mail)) {
        size_t first_new = atomic_exchange(&waiters->woken, false) ? 0 : waiters->count;
        for (size_t i = 0; i < mail.count; i++)
            *APPEND(waiters->waiting, waiters->count) = mail.items[i];
        next_ms = poll_all(waiters, first_new);
    }
    return NULL;
}

int waiters_start(struct state *state, struct waiters **out, struct error *err)
{
    struct waiters *waiters = xcalloc(1, sizeof(*waiters));
    waiters->state = state;
    mailbox_init(&waiters->mailbox);
    int failure = pthread_create(&waiters->thread, NULL, work, waiters);
    if (failure) {
        free(waiters);
        errno = failure;
        return error_errno(err, "cannot start the thread for waiting replies");
    }
    *out = waiters;
    return 0;
}

void waiters_add(struct waiters *waiters, struct waiter *waiter)
{
    mailbox_post(&waiters->mailbox, waiter);
}

void waiters_wake(struct waiters *waiters)
{
    waiters->woken = true;
    mailbox_ring(&waiters->mailbox);
}

void waiters_hurry(struct waiters *waiters)
{
    waiters->hurried = true;
    mailbox_ring(&waiters->mailbox);
}

void waiters_free(struct waiters **waiters)
{
    struct waiters *freeing = TAKE(*waiters);
    if (!freeing)
        return;
    mailbox_close(&freeing->mailbox);
    pthread_join(freeing->thread, NULL);
    mailbox_done(&freeing->mailbox);
    free(freeing->waiting);
    free(freeing);
}
