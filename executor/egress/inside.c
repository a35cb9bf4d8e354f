#include "executor/egress/inside.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "base/file.h"
#include "executor/backends/namespaces.h"

#define PAIR_PATIENCE_MS 10000

struct inside_order {
    int family;
    int type;
    int protocol;
    const struct endpoint *local; /* to bind, or NULL */
    int made;
};

static bool make_socket(void *context)
{
    struct inside_order *order = context;
    order->made = socket(order->family, order->type | SOCK_CLOEXEC, order->protocol);
    if (order->made < 0 || !order->local)
        return order->made >= 0;
    /* For TCP this overlooks closed connections. For UDP it would let others share the port. */
    setsockopt(order->made, SOL_SOCKET, SO_REUSEADDR, &(int){order->type != SOCK_DGRAM},
               sizeof(int));
    union socket_address address;
    socklen_t len = endpoint_to_socket(order->local, order->family, &address);
    return bind(order->made, &address.any, len) == 0;
}

static int make_inside(int network, int family, int type, int protocol,
                       const struct endpoint *local)
{
    struct inside_order order = {family, type, protocol, local, -1};
    if (!namespaces_visit(network, make_socket, &order))
        fd_close(&order.made);
    return order.made;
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
