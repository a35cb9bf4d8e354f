/* Those who follow the audit log as server-sent events. For the reader's thread. */
#pragma once

#include <stdatomic.h>

#include "server/audit/search.h"
#include "server/http/stream.h"
#include "server/threads/writer.h"

#define SUBSCRIBERS_MAX 128

struct server;

struct subscriber {
    char *token; /* its id */
    struct audit_filter filter;
    int64_t position;
    struct stream *stream;
    int64_t quiet_until_ms;
};

/* It starts as zero. */
struct subscribers {
    struct subscriber **items;
    size_t count;
    size_t unserved; /* in this round: the first so many */
    bool behind;     /* one has room, and more to read */
    struct job round;
    atomic_bool any;       /* `count` is not 0 */
    atomic_bool is_busy;   /* `round` has been submitted, and is not over */
    int64_t next_round_ms; /* for the writer's thread */
    atomic_bool dismissed; /* set by any thread: the server is stopping */
};

/* Begins the reply, and takes the subscriber. */
void subscribers_add(struct subscribers *all, struct subscriber *subscriber,
                     struct exchange *exchange);

/*
 * On the writer's thread, after each change and now and then. If it is time, has the reader's
 * thread send each what is new, and end the stream of one whose token has lost admin:audit.
 */
void subscribers_wake(struct server *server);

void subscriber_free(struct subscriber **subscriber);
void subscribers_done(struct subscribers *all);
