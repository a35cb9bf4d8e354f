#include "server/http/connections.h"

#include <stdlib.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/clock.h"

struct connection *connection_open(struct connections *all, int fd)
{
    struct connection *connection = xcalloc(1, sizeof(*connection));
    connection->fd = fd;
    connection_start_clock(all, connection);

    pthread_mutex_lock(&all->mutex);
    connection->next = all->first;
    if (all->first)
        all->first->previous = connection;
    all->first = connection;
    pthread_mutex_unlock(&all->mutex);
    return connection;
}

void connection_close(struct connections *all, struct connection *connection)
{
    pthread_mutex_lock(&all->mutex);
    *(connection->previous ? &connection->previous->next : &all->first) = connection->next;
    if (connection->next)
        connection->next->previous = connection->previous;
    pthread_mutex_unlock(&all->mutex);
    free(connection->label);
    free(connection);
}

void connection_start_clock(const struct connections *all, struct connection *connection)
{
    connection->deadline_ms = clock_steady_ms() + all->timeout_ms;
}

void connection_stop_clock(struct connection *connection)
{
    connection->deadline_ms = INT64_MAX;
}

void connections_reap(struct connections *all)
{
    int64_t now_ms = clock_steady_ms();
    pthread_mutex_lock(&all->mutex);
    for (struct connection *connection = all->first; connection; connection = connection->next)
        if (connection->deadline_ms <= now_ms)
            shutdown(connection->fd, SHUT_RDWR);
    pthread_mutex_unlock(&all->mutex);
}
