#include "executor/sandbox/landlock/sockets.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/alloc.h"
#include "base/file.h"
#include "executor/sandbox/landlock/spot.h"
#include "executor/sandbox/trap.h"

#define LOOPBACK "lo"
#define SOCKET_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)

/* In a row of /proc/net/tcp. */
enum { COLUMN_LOCAL = 1, COLUMN_STATE = 3, COLUMN_INODE = 9, COLUMNS };
#define STATE_LISTENING "0A"

union address {
    struct sockaddr any;
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6;
    struct sockaddr_un local;
    char terminated[sizeof(struct sockaddr_un) + 1];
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

int sockets_create(const struct call *call)
{
    int family = (int)call->arguments[0];
    int type = (int)call->arguments[1];
    int protocol = (int)call->arguments[2];
    if ((family != AF_INET && family != AF_INET6) || (type & ~SOCKET_FLAGS) != SOCK_STREAM)
        return EACCES;
    if (protocol != 0 && protocol != IPPROTO_TCP)
        return EPROTONOSUPPORT;
    return call_give(call, make_socket(family, type & SOCK_NONBLOCK), type & SOCK_CLOEXEC);
}

int sockets_listen(const struct call *call)
{
    struct warden *warden = call->warden;
    struct stat status;
    CLEANUP(spot_done) struct spot spot = SPOT_INIT;
    if (spot_find(call, (int)call->arguments[0], "", SPOT_FILE, false, &spot) &&
        fstat(spot.fd, &status) == 0 && S_ISSOCK(status.st_mode) && spot.real[0] != '/')
        warden->listeners[warden->listener_count++ % WARDEN_MAX_LISTENERS] = status.st_ino;
    return CALL_TO_KERNEL;
}

static bool is_own_listener(const struct warden *warden, uint64_t inode)
{
    for (size_t i = 0; i < warden->listener_count && i < WARDEN_MAX_LISTENERS; i++)
        if (warden->listeners[i] == inode)
            return true;
    return false;
}

/* Counts who listens on the port. The kernel lists listeners first. */
static void count_listeners(const struct warden *warden, const char *table, unsigned long port,
                            size_t *own, size_t *others)
{
    FILE *rows = fopen(table, "re");
    *others += !rows && errno != ENOENT;
    char row[256];
    for (size_t number = 0; rows && fgets(row, sizeof(row), rows); number++) {
        const char *columns[COLUMNS] = {0};
        struct span rest = span_of(row);
        struct span word;
        for (size_t i = 0; i < COLUMNS && span_next(&rest, ' ', &word);)
            if (word.len > 0)
                columns[i++] = word.data;
        if (number == 0 || !columns[COLUMN_INODE])
            continue;
        if (!span_starts_with(span_of(columns[COLUMN_STATE]), STATE_LISTENING))
            break;
        const char *colon = strchr(columns[COLUMN_LOCAL], ':');
        if (colon && strtoul(colon + 1, NULL, 16) == port)
            ++*(is_own_listener(warden, strtoull(columns[COLUMN_INODE], NULL, 10)) ? own : others);
    }
    if (rows)
        fclose(rows);
}

/* Not the rest of 127/8, which a firewall may send elsewhere, as Docker's does for its resolver. */
static bool is_localhost(const union address *address)
{
    const struct in6_addr *ipv6 = &address->ipv6.sin6_addr;
    if (address->any.sa_family == AF_INET6 && !IN6_IS_ADDR_V4MAPPED(ipv6))
        return IN6_IS_ADDR_LOOPBACK(ipv6) || IN6_IS_ADDR_UNSPECIFIED(ipv6);
    in_addr_t ipv4 =
        address->any.sa_family == AF_INET ? address->ipv4.sin_addr.s_addr : ipv6->s6_addr32[3];
    return ipv4 == htonl(INADDR_LOOPBACK) || ipv4 == htonl(INADDR_ANY);
}

static int judge_port(const struct warden *warden, const union address *address)
{
    if (!is_localhost(address))
        return ENETUNREACH;
    size_t own = 0;
    size_t others = 0;
    /* Both families keep the port in the same place. */
    count_listeners(warden, "/proc/net/tcp", ntohs(address->ipv4.sin_port), &own, &others);
    count_listeners(warden, "/proc/net/tcp6", ntohs(address->ipv4.sin_port), &own, &others);
    return own > 0 && others == 0 ? 0 : ECONNREFUSED;
}

/* Points the address at the very socket that was judged. An abstract one is Landlock's to judge. */
static int judge_path(const struct call *call, union address *address, socklen_t *len,
                      struct spot *spot)
{
    const char *path = address->terminated + offsetof(struct sockaddr_un, sun_path);
    if (!path[0])
        return 0;
    if (!spot_find(call, AT_FDCWD, path, SPOT_FILE, true, spot))
        return errno;
    if (!spot_allows(call, spot, ACCESS_WRITE))
        return EACCES;
    snprintf(address->local.sun_path, sizeof(address->local.sun_path), "%s", spot->self);
    *len = sizeof(address->local);
    return 0;
}

/* Where we may not take the caller's socket, as in a stock container, a new one replaces it. */
static int connect_anew(const struct call *call, const union address *address, socklen_t len)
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

int sockets_connect(const struct call *call)
{
    union address address = {.terminated = {0}};
    socklen_t len = (socklen_t)call->arguments[2];
    len = len < sizeof(address.local) ? len : sizeof(address.local);
    if (!call_read(call, call->arguments[1], &address, len))
        return EFAULT;
    int family = address.any.sa_family;
    if (family != AF_UNIX && family != AF_INET && family != AF_INET6)
        return EAFNOSUPPORT;

    CLEANUP(spot_done) struct spot spot = SPOT_INIT;
    int result = call_step_aside(call);
    if (result == 0)
        result = family == AF_UNIX ? judge_path(call, &address, &len, &spot)
                                   : judge_port(call->warden, &address);
    if (result != 0)
        return result;
    struct trapped trapped = {call->id, call->thread, .socket = (int)call->arguments[0]};
    CLEANUP(fd_close) int theirs = trap_take_socket(call->warden->trap, &trapped);
    return theirs < 0 ? connect_anew(call, &address, len)
                      : call_result(connect(theirs, &address.any, len));
}
