#include "executor/backends/landlock/sockets.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <net/if.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/alloc.h"
#include "base/file.h"

#define LOOPBACK "lo"
#define SOCKET_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)

union any_address {
    struct sockaddr any;
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6;
    struct sockaddr_un local;
};

/* Only a capability could untie it from the device. */
static int make_socket(int family, int flags)
{
    CLEANUP(fd_close) int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);
    if (fd < 0 || (family != AF_UNIX &&
                   setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, LOOPBACK, sizeof(LOOPBACK)) < 0))
        return -1;
    return TAKE_FD(fd);
}

int sockets_create(const struct system_call *call)
{
    int family = (int)call->arguments[0];
    int type = (int)call->arguments[1];
    int protocol = (int)call->arguments[2];
    if ((family != AF_INET && family != AF_INET6) || (type & ~SOCKET_FLAGS) != SOCK_STREAM)
        return EACCES;
    if (protocol != 0 && protocol != IPPROTO_TCP)
        return EPROTONOSUPPORT;
    return call_give(call, make_socket(family, type & SOCK_NONBLOCK), type & SOCK_CLOEXEC, false);
}

int sockets_listen(struct warden *warden, const struct system_call *call)
{
    CLEANUP(location_done) struct location location = LOCATION_INIT;
    struct location_request request = {(int)call->arguments[0], .path = ""};
    if (location_find(&warden->call_context.view, call, request, &location) == 0 &&
        location.parent < 0 && S_ISSOCK(location.status.stx_mode) &&
        location.status.stx_dev_major == 0)
        warden->listeners[warden->listener_count++ % WARDEN_MAX_LISTENERS] =
            location.status.stx_ino;
    return CALL_TO_KERNEL;
}

static bool is_own_listener(const struct warden *warden, uint64_t inode)
{
    for (size_t i = 0; i < warden->listener_count && i < WARDEN_MAX_LISTENERS; i++)
        if (warden->listeners[i] == inode)
            return true;
    return false;
}

/*
 * Asks the kernel which socket would get the connection. /proc/net/tcp will not do: it skips rows
 * when sockets close while it is read.
 */
static bool leads_to_own_listener(const struct warden *warden, const union any_address *address)
{
    bool is_ipv4 = address->any.sa_family == AF_INET;
    struct {
        struct nlmsghdr head;
        struct inet_diag_req_v2 body;
    } question = {
        {.nlmsg_len = sizeof(question), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST},
        {.sdiag_family = (uint8_t)address->any.sa_family,
         IPPROTO_TCP,
         /* Both families keep the port in the same place. */
         .id = {.idiag_sport = address->ipv4.sin_port,
                .idiag_if = if_nametoindex(LOOPBACK),
                .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}},
    };
    struct inet_diag_sockid *id = &question.body.id;
    if (is_ipv4)
        id->idiag_src[0] = address->ipv4.sin_addr.s_addr;
    else
        memcpy(id->idiag_src, &address->ipv6.sin6_addr, sizeof(id->idiag_src));
    memcpy(id->idiag_dst, id->idiag_src, sizeof(id->idiag_dst));

    struct {
        struct nlmsghdr head;
        struct inet_diag_msg body;
    } answer;
    CLEANUP(fd_close) int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    return kernel >= 0 && send(kernel, &question, sizeof(question), 0) > 0 &&
           recv(kernel, &answer, sizeof(answer), 0) == sizeof(answer) &&
           answer.head.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
           is_own_listener(warden, answer.body.idiag_inode);
}

/*
 * Not the rest of 127/8, which a firewall may send elsewhere, as Docker's does for its resolver.
 * The wildcard is spelled out, since it would mean whichever address the caller had bound.
 */
static bool settle_on_localhost(union any_address *address)
{
    struct in6_addr *ipv6 = &address->ipv6.sin6_addr;
    if (address->any.sa_family == AF_INET6 && !IN6_IS_ADDR_V4MAPPED(ipv6)) {
        if (IN6_IS_ADDR_UNSPECIFIED(ipv6))
            *ipv6 = in6addr_loopback;
        return IN6_IS_ADDR_LOOPBACK(ipv6);
    }
    in_addr_t *ipv4 =
        address->any.sa_family == AF_INET ? &address->ipv4.sin_addr.s_addr : &ipv6->s6_addr32[3];
    if (*ipv4 == htonl(INADDR_ANY))
        *ipv4 = htonl(INADDR_LOOPBACK);
    return *ipv4 == htonl(INADDR_LOOPBACK);
}

static int judge_port(const struct warden *warden, union any_address *address)
{
    if (!settle_on_localhost(address))
        return ENETUNREACH;
    return leads_to_own_listener(warden, address) ? 0 : ECONNREFUSED;
}

/* Where we may not take the caller's socket, as in a stock container, a new one replaces it. */
static int connect_anew(const struct system_call *call, const union any_address *address,
                        socklen_t len)
{
    int number = (int)call->arguments[0];
    CLEANUP(string_free) char *name = xasprintf("fdinfo/%d", number);
    long flags = call_read_fact(call, name, "flags", 8);
    if (flags < 0)
        return EBADF;
    CLEANUP(fd_close) int fd = make_socket(address->any.sa_family, 0);
    if (fd < 0 || connect(fd, &address->any, len) < 0 ||
        fcntl(fd, F_SETFL, (int)flags & O_NONBLOCK) < 0 ||
        !call_replace(call, number, fd, flags & O_CLOEXEC))
        return errno;
    return 0;
}

int sockets_connect(struct warden *warden, const struct system_call *call)
{
    union any_address address = {.local = {0}};
    socklen_t len = (socklen_t)call->arguments[2];
    len = len < sizeof(address.local) ? len : sizeof(address.local);
    if (!call_read(call, call->arguments[1], &address, len))
        return EFAULT;
    int family = address.any.sa_family;
    if (family != AF_UNIX && family != AF_INET && family != AF_INET6)
        return EAFNOSUPPORT;

    CLEANUP(fd_close) int file = -1;
    int result = call_step_aside(call);
    if (result == 0)
        result = family == AF_UNIX
                     ? named_sockets_judge(&warden->call_context, call, &address.local, &len, &file)
                     : judge_port(warden, &address);
    if (result != 0)
        return result;
    CLEANUP(fd_close) int theirs = call_take(call, (int)call->arguments[0]);
    return theirs < 0 ? connect_anew(call, &address, len)
                      : call_result(connect(theirs, &address.any, len));
}
