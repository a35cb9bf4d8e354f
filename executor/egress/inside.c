#include "executor/egress/inside.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "executor/backends/namespaces.h"

#define PAIR_PATIENCE_MS 10000

static bool make_socket(int family, int type, int protocol, const struct endpoint *local, int place)
{
    CLEANUP(fd_close) int made = socket(family, type | SOCK_CLOEXEC, protocol);
    if (made < 0 || dup3(made, place, O_CLOEXEC) < 0)
        return false;
    if (!local)
        return true;
    /* For TCP this overlooks closed connections. For UDP it would let others share the port. */
    setsockopt(made, SOL_SOCKET, SO_REUSEADDR, &(int){type != SOCK_DGRAM}, sizeof(int));
    union socket_address address;
    return bind(made, &address.any, endpoint_to_socket(local, family, &address)) == 0;
}

/* Nobody can come back from the sandbox's network, so a child goes, with our descriptor table. */
static int make_inside(int network, int family, int type, int protocol,
                       const struct endpoint *local)
{
    CLEANUP(fd_close) int place = fcntl(network, F_DUPFD_CLOEXEC, 0);
    pid_t pid =
        place < 0 ? -1 : (pid_t)syscall(SYS_clone, CLONE_FILES | SIGCHLD, NULL, NULL, NULL, NULL);
    if (pid == 0)
        _exit(namespaces_enter(network) && make_socket(family, type, protocol, local, place)
                  ? 0
                  : errno);
    int status = 0;
    if (pid < 0 || waitpid(pid, &status, 0) < 0)
        return -1;
    errno = WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
    return status == 0 ? TAKE_FD(place) : -1;
}

int inside_socket(int network, int family, int type, const struct endpoint *local)
{
    return make_inside(network, family, type, 0, local);
}

int inside_netlink(int network, int protocol)
{
    return make_inside(network, AF_NETLINK, SOCK_DGRAM, protocol, NULL);
}

int inside_connect(int network, uint16_t port)
{
    static const int families[] = {AF_INET, AF_INET6};
    for (size_t i = 0; i < COUNT(families); i++) {
        CLEANUP(fd_close) int made = inside_socket(network, families[i], SOCK_STREAM, NULL);
        struct endpoint server = endpoint_localhost(families[i], port);
        union socket_address address;
        if (made >= 0 &&
            connect(made, &address.any, endpoint_to_socket(&server, families[i], &address)) == 0)
            return TAKE_FD(made);
    }
    return -1;
}

bool inside_serves(int network, uint16_t port)
{
    /* The IPv6 wildcard collides with every address of both families. */
    struct endpoint any = {.port = port};
    CLEANUP(fd_close) int probe = inside_socket(network, AF_INET6, SOCK_STREAM, &any);
    if (probe < 0 && errno == EAFNOSUPPORT)
        probe = inside_socket(network, AF_INET, SOCK_STREAM, &any);
    return probe < 0 && errno == EADDRINUSE;
}

bool inside_local_end(int socket, struct endpoint *out)
{
    union socket_address address;
    socklen_t len = sizeof(address);
    return getsockname(socket, &address.any, &len) == 0 && endpoint_from_socket(&address, len, out);
}

/* A run that shares this loopback may have found the listener, and has other rights. */
static int accept_only(int listener, const struct endpoint *expected)
{
    while (poll(&(struct pollfd){listener, POLLIN, 0}, 1, PAIR_PATIENCE_MS) > 0) {
        union socket_address address;
        socklen_t len = sizeof(address);
        CLEANUP(fd_close) int accepted = accept4(listener, &address.any, &len, SOCK_CLOEXEC);
        struct endpoint peer;
        if (accepted < 0 ||
            (endpoint_from_socket(&address, len, &peer) && endpoint_equals(&peer, expected)))
            return TAKE_FD(accepted);
    }
    errno = ETIMEDOUT;
    return -1;
}

int inside_pair(int network, int theirs, const struct endpoint *wanted, int *result)
{
    int family = 0;
    if (getsockopt(theirs, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof(family)}) < 0)
        return -1;
    struct endpoint meeting = endpoint_localhost(endpoint_family(wanted), 0);
    CLEANUP(fd_close) int listener = inside_socket(network, family, SOCK_STREAM, &meeting);
    if (listener < 0 || listen(listener, SOMAXCONN) < 0 || !inside_local_end(listener, &meeting))
        return -1;

    union socket_address address;
    socklen_t len = endpoint_to_socket(&meeting, family, &address);
    *result = connect(theirs, &address.any, len) == 0 ? 0 : errno;
    struct endpoint caller;
    if ((*result != 0 && *result != EINPROGRESS) || !inside_local_end(theirs, &caller))
        return -1;
    return accept_only(listener, &caller);
}
