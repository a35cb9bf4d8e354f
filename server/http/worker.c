#include "server/http/worker.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "base/file.h"

/* So that the workers of a listener share a burst. */
#define ACCEPTS_A_TURN 8

/* Time for dismissed connections to give their descriptors back. */
#define REST_MS 5

enum { BELL, LISTENER, DAEMON, WATCHED };

/* False if descriptors or memory are short. */
static bool accept_some(struct http_worker *worker)
{
    for (int i = 0; i < ACCEPTS_A_TURN; i++) {
        struct sockaddr_storage peer;
        socklen_t len = sizeof(peer);
        int fd = accept4(worker->listener_fd, (struct sockaddr *)&peer, &len,
                         SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (fd < 0 && errno != EMFILE && errno != ENFILE && errno != ENOMEM && errno != ENOBUFS)
            return true;
        if (fd < 0 ||
            MHD_add_connection(worker->daemon, fd, (struct sockaddr *)&peer, len) != MHD_YES) {
            connections_make_room(worker->connections);
            return false;
        }
        if (fd >= worker->connections->scarce_fd)
            return false;
    }
    return true;
}

/* -1 if the daemon drives itself. */
static int events_of(struct MHD_Daemon *daemon)
{
    if (MHD_get_daemon_info(daemon, MHD_DAEMON_INFO_FLAGS)->flags & MHD_USE_INTERNAL_POLLING_THREAD)
        return -1;
    return MHD_get_daemon_info(daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
}

/* The library is given no timeouts, so it names one only when it has work left. */
static bool serve(struct MHD_Daemon *daemon)
{
    MHD_run(daemon);
    return MHD_get_timeout(daemon, &(MHD_UNSIGNED_LONG_LONG){0}) == MHD_YES;
}

static void *work(void *context)
{
    struct http_worker *worker = context;
    struct pollfd watched[WATCHED] = {
        [BELL] = {worker->bell_fd, POLLIN, 0}, [DAEMON] = {events_of(worker->daemon), POLLIN, 0}};
    for (bool busy = false, resting = false; !worker->stopping;) {
        watched[LISTENER] = (struct pollfd){resting ? -1 : worker->listener_fd, POLLIN, 0};
        if (poll(watched, WATCHED, busy ? 0 : resting ? REST_MS : -1) < 0)
            continue;
        if (watched[BELL].revents) {
            eventfd_read(worker->bell_fd, &(eventfd_t){0});
            worker->rung = false;
        }
        resting = watched[LISTENER].revents && !accept_some(worker);
        busy = watched[DAEMON].fd >= 0 && serve(worker->daemon);
    }
    return NULL;
}

int worker_start(struct http_worker *worker, struct error *err)
{
    worker->bell_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (worker->bell_fd >= 0 && (errno = pthread_create(&worker->thread, NULL, work, worker)) == 0)
        return 0;
    error_format_errno(err, "cannot start the HTTP threads");
    fd_close(&worker->bell_fd);
    MHD_stop_daemon(worker->daemon);
    return -1;
}

void worker_wake(struct http_worker *worker)
{
    if (!atomic_exchange(&worker->rung, true))
        eventfd_write(worker->bell_fd, 1);
}

void worker_stop(struct http_worker *worker)
{
    worker->stopping = true;
    worker_wake(worker);
    pthread_join(worker->thread, NULL);
    MHD_stop_daemon(worker->daemon);
    fd_close(&worker->bell_fd);
}
