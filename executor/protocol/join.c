#include "executor/protocol/join.h"

#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"
#include "base/system/channel.h"

#define PATIENCE_S 30

static struct sockaddr_un address_of(const char *run_id)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "writ/run/%s", run_id);
    return address;
}

static bool is_same_user(int connection)
{
    struct ucred peer;
    socklen_t len = sizeof(peer);
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &len) == 0 &&
           peer.uid == geteuid();
}

int join_listen(const char *run_id, int *listener, struct error *err)
{
    struct sockaddr_un address = address_of(run_id);
    *listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (*listener < 0 || bind(*listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(*listener, SOMAXCONN) < 0)
        return error_errno(err, "cannot listen for runs that join this one");
    return 0;
}

void join_serve(int listener, int network)
{
    CLEANUP(fd_close) int caller = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (caller >= 0 && network == JOIN_PRIVATE)
        channel_send(caller, "private", NULL);
    else if (caller >= 0 && network >= 0 && is_same_user(caller))
        channel_send_fds(caller, "network", NULL, &network, 1);
}

int join_fetch(const char *run_id, int *network, struct error *err)
{
    struct sockaddr_un address = address_of(run_id);
    struct timeval patience = {PATIENCE_S, 0};
    CLEANUP(message_done) struct message message = {0};
    CLEANUP(fd_close) int channel = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (channel < 0 ||
        setsockopt(channel, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) < 0 ||
        connect(channel, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        !is_same_user(channel) || channel_receive(channel, &message, err) < 0 ||
        (!message_is(&message, "private") && (*network = message_take_fd(&message, 0)) < 0))
        return error_set(err, ERR_USAGE,
                         "cannot join run %s: it is not a live sandbox of yours on this machine",
                         run_id);
    if (message_is(&message, "private"))
        return error_set(err, ERR_UNSUPPORTED,
                         "cannot join run %s: it has no seccomp listener, so whoever joined could "
                         "use its `net:` and `secret:` rights",
                         run_id);
    return 0;
}
