/* Those who follow the audit log as server-sent events. For the writer's thread. */
#pragma once

#include <stdatomic.h>

#include "server/audit/search.h"
#include "server/http/stream.h"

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
    int64_t next_round_ms;
    atomic_bool dismissed; /* set by any thread: the server is stopping */
};

/* Begins the reply, and takes the subscriber. */
void subscribers_add(struct subscribers *all, struct subscriber *subscriber,
                     struct exchange *exchange);

/* Sends each what is new, and ends the stream of one whose token has lost admin:audit. */
void subscribers_serve(struct server *server);

void subscriber_free(struct subscriber **subscriber);
void subscribers_done(struct subscribers *all);
