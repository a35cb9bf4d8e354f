/*
 * A thread that accepts connections and drives one of libmicrohttpd's daemons.
 *
 * The library's own threads will not do. One that runs out of descriptors accepts nothing until a
 * connection of its own closes. One on epoll that is given exactly 128 events goes back to sleep
 * without serving them (0.9.75).
 */
#pragma once

#include <microhttpd.h>
#include <stdatomic.h>

#include "base/error.h"
#include "server/http/connections.h"

struct http_worker {
    struct http *http; /* for the daemon's callbacks */
    struct connections *connections;
    int listener_fd;           /* borrowed; it does not block */
    struct MHD_Daemon *daemon; /* owned. One with threads of its own is only given connections. */

    int bell_fd;
    atomic_bool rung; /* and not yet heard, so that many replies share one system call */
    atomic_bool stopping;
    pthread_t thread;
};

/* With the first four members set. If it fails, it stops the daemon. */
MUST_USE int worker_start(struct http_worker *worker, struct error *err);

/* From any thread, after a connection of its daemon has been resumed. */
void worker_wake(struct http_worker *worker);

/* Closes its connections, none of which may be suspended. */
void worker_stop(struct http_worker *worker);
