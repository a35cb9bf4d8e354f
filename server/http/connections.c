#include "server/http/connections.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/clock.h"

#define MAX_CONNECTIONS 65536

/* For the store and the threads. Another eighth is for the broker's upstreams. */
#define SPARE_DESCRIPTORS 96

static int descriptor_limit(void)
{
    struct rlimit limit = {0};
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        struct rlimit raised = {limit.rlim_max, limit.rlim_max};
        if (setrlimit(RLIMIT_NOFILE, &raised) == 0)
            limit = raised;
    }
    return (int)MIN(limit.rlim_cur, INT_MAX);
}

void connections_init(struct connections *all, int64_t timeout_ms)
{
    int descriptors = descriptor_limit();
    int capacity = MAX(descriptors - descriptors / 8 - SPARE_DESCRIPTORS, descriptors / 4);
    *all = (struct connections){.mutex = PTHREAD_MUTEX_INITIALIZER,
                                .capacity = (size_t)MIN(capacity, MAX_CONNECTIONS),
                                .scarce_fd = descriptors - descriptors / 16,
                                .timeout_ms = timeout_ms};
}

void connections_done(struct connections *all)
{
    pthread_mutex_destroy(&all->mutex);
}

/* With the mutex held */

static void leave_line(struct http_connection *connection)
{
    struct waiting_line *line = connection->line;
    if (!connection->clock_runs)
        return;
    *(connection->previous ? &connection->previous->next : &line->first) = connection->next;
    *(connection->next ? &connection->next->previous : &line->last) = connection->previous;
    connection->clock_runs = false;
    line->count--;
}

static void join_line(struct http_connection *connection, int64_t timeout_ms)
{
    struct waiting_line *line = connection->line;
    connection->previous = line->last;
    connection->next = NULL;
    *(line->last ? &line->last->next : &line->first) = connection;
    line->last = connection;
    connection->deadline_ms = clock_steady_ms() + timeout_ms;
    connection->clock_runs = true;
    line->count++;
}

/* Its thread sees the end of the stream, and closes it. */
static void dismiss(struct connections *all, struct http_connection *connection)
{
    leave_line(connection);
    connection->dismissed = true;
    all->count--;
    shutdown(connection->fd, SHUT_RDWR);
}

static void dismiss_one(struct connections *all)
{
    struct waiting_line *line = all->local.count > all->network.count ? &all->local : &all->network;
    if (line->first)
        dismiss(all, line->first);
}

static void dismiss_late(struct connections *all, struct waiting_line *line, int64_t now_ms)
{
    while (line->first && line->first->deadline_ms <= now_ms)
        dismiss(all, line->first);
}

/* Without it */

struct http_connection *connection_open(struct connections *all, int fd, bool is_local)
{
    struct http_connection *connection = xcalloc(1, sizeof(*connection));
    connection->fd = fd;
    connection->line = is_local ? &all->local : &all->network;

    pthread_mutex_lock(&all->mutex);
    if (all->count >= all->capacity)
        dismiss_one(all);
    all->count++;
    join_line(connection, all->timeout_ms);
    pthread_mutex_unlock(&all->mutex);
    return connection;
}

void connection_close(struct connections *all, struct http_connection *connection)
{
    pthread_mutex_lock(&all->mutex);
    leave_line(connection);
    all->count -= !connection->dismissed;
    pthread_mutex_unlock(&all->mutex);
    free(connection->label);
    free(connection);
}

void connection_start_clock(struct connections *all, struct http_connection *connection)
{
    pthread_mutex_lock(&all->mutex);
    leave_line(connection);
    if (!connection->dismissed)
        join_line(connection, all->timeout_ms);
    pthread_mutex_unlock(&all->mutex);
}

void connection_stop_clock(struct connections *all, struct http_connection *connection)
{
    pthread_mutex_lock(&all->mutex);
    leave_line(connection);
    pthread_mutex_unlock(&all->mutex);
}

void connections_make_room(struct connections *all)
{
    pthread_mutex_lock(&all->mutex);
    dismiss_one(all);
    pthread_mutex_unlock(&all->mutex);
}

void connections_reap(struct connections *all)
{
    int64_t now_ms = clock_steady_ms();
    pthread_mutex_lock(&all->mutex);
    dismiss_late(all, &all->local, now_ms);
    dismiss_late(all, &all->network, now_ms);
    pthread_mutex_unlock(&all->mutex);
}
