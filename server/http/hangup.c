#include "server/http/hangup.h"

#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#define ENDED ((uint32_t)(EPOLLHUP | EPOLLERR))

/* Any other caller of epoll_wait in this process gets it as it is. */
static _Thread_local bool is_in_daemon;

static void postpone(struct epoll_event *event)
{
    int fd =
        MHD_get_connection_info(event->data.ptr, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    int unread = 0;
    if (ioctl(fd, FIONREAD, &unread) < 0 || unread == 0)
        return;
    event->events &= ~ENDED;
    /* The library watches for edges. This makes one more, and leaves the bytes where they are. */
    shutdown(fd, SHUT_RD);
}

int epoll_wait(int epfd, struct epoll_event *events, int maxevents, int timeout)
{
    /* Given a full list, the library asks again before it reads, and would never get to that. */
    int count = epoll_pwait(epfd, events, maxevents - is_in_daemon, timeout, NULL);
    for (int i = 0; is_in_daemon && i < count; i++)
        if (events[i].events & ENDED)
            postpone(&events[i]);
    return count;
}

void hangup_run_daemon(struct MHD_Daemon *daemon)
{
    is_in_daemon = true;
    MHD_run(daemon);
    is_in_daemon = false;
}
