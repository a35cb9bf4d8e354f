/*
 * The open connections of all listeners: their deadlines, and who must go when there is no room.
 * libmicrohttpd times only silence, so a client that drips a request could hold a connection for
 * ever, and at its own limit it stops accepting. Safe for any thread.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

struct http_connection {
    struct http_connection *previous;
    struct http_connection *next;
    struct waiting_line *line; /* where it stands while its clock runs */
    bool clock_runs;
    bool dismissed;
    int fd;
    int64_t deadline_ms;
    char *label;
};

/* Connections on whose clients the server waits, the longest wait first. */
struct waiting_line {
    struct http_connection *first;
    struct http_connection *last;
    size_t count;
};

struct connections {
    pthread_mutex_t mutex;
    struct waiting_line local; /* apart, so that a crowd on the network turns out only its own */
    struct waiting_line network;
    size_t count; /* but for those dismissed */

    /* Constant. */
    size_t capacity;
    int scarce_fd; /* a descriptor this high means that few are left */
    int64_t timeout_ms;
};

/* Raises the process's limit on descriptors as far as it may go. */
void connections_init(struct connections *all, int64_t timeout_ms);
void connections_done(struct connections *all);

/* Makes room if there is none. The descriptor must stay open until connection_close. */
struct http_connection *connection_open(struct connections *all, int fd, bool is_local);
void connection_close(struct connections *all, struct http_connection *connection);

/* The clock runs while the client has something to do, and stops while the server has. */
void connection_start_clock(struct connections *all, struct http_connection *connection);
void connection_stop_clock(struct connections *all, struct http_connection *connection);

/* Dismisses the connection that has kept the server waiting longest, of the longer line. */
void connections_make_room(struct connections *all);

/* Dismisses those that are past their deadline. */
void connections_reap(struct connections *all);
