/*
 * The open connections and their deadlines. libmicrohttpd times only silence, so a client that
 * drips a request could hold a connection for ever. Safe for any thread.
 */
#pragma once

#include <pthread.h>
#include <stdint.h>

struct connection {
    struct connection *previous;
    struct connection *next;
    int fd;
    _Atomic int64_t deadline_ms;
    char *label;
};

struct connections {
    pthread_mutex_t mutex;
    struct connection *first;
    int64_t timeout_ms;
};

/* The descriptor must stay open until connection_close. */
struct connection *connection_open(struct connections *all, int fd);
void connection_close(struct connections *all, struct connection *connection);

/* The clock runs while the client has something to do, and stops while the server has. */
void connection_start_clock(const struct connections *all, struct connection *connection);
void connection_stop_clock(struct connection *connection);

void connections_reap(struct connections *all);
