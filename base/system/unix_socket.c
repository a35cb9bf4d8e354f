#include "base/system/unix_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"

/* An address holds 107 bytes, so a longer path is reached through its directory's descriptor. */
static int address_of(const char *path, struct sockaddr_un *address, int *directory)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    size_t room = sizeof(address->sun_path);
    if ((size_t)snprintf(address->sun_path, room, "%s", path) < room)
        return 0;
    CLEANUP(string_free) char *parent = path_parent(path);
    *directory = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (*directory < 0)
        return -1;
    errno = ENAMETOOLONG;
    int len = snprintf(address->sun_path, room, "/proc/self/fd/%d/%s", *directory, path_name(path));
    return (size_t)len < room ? 0 : -1;
}

int unix_socket_listen(const char *path, struct error *err)
{
    struct stat status;
    if (lstat(path, &status) == 0 && S_ISSOCK(status.st_mode))
        unlink(path);

    struct sockaddr_un address;
    CLEANUP(fd_close) int directory = -1;
    CLEANUP(fd_close) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || address_of(path, &address, &directory) < 0 ||
        bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 || listen(fd, SOMAXCONN) < 0)
        return error_errno(err, "cannot listen on %s", path);
    return TAKE_FD(fd);
}

/* A live stream socket turns a datagram's connect away with another error, and hears nothing. */
bool unix_socket_is_abandoned(const char *path)
{
    struct sockaddr_un address;
    CLEANUP(fd_close) int directory = -1;
    CLEANUP(fd_close) int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return fd >= 0 && address_of(path, &address, &directory) == 0 &&
           connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 && errno == ECONNREFUSED &&
           access(path, F_OK) == 0;
}

int unix_socket_connect(const char *path, struct error *err)
{
    struct sockaddr_un address;
    CLEANUP(fd_close) int directory = -1;
    CLEANUP(fd_close) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || address_of(path, &address, &directory) < 0 ||
        connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        return error_errno(err, "cannot connect to %s", path);
    return TAKE_FD(fd);
}

int unix_socket_pair(int *one_end, int *other_end, struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(err, "cannot open a socket pair");
    *one_end = ends[0];
    *other_end = ends[1];
    return 0;
}

union control {
    struct cmsghdr header;
    char space[CMSG_SPACE(PASSED_MAX_FDS * sizeof(int))];
};

bool unix_socket_send(int socket, struct span bytes, const int *fds, size_t fd_count)
{
    union control control = {.space = {0}};
    control.header.cmsg_len = CMSG_LEN(fd_count * sizeof(int));
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    if (fd_count > 0)
        memcpy(CMSG_DATA(&control.header), fds, fd_count * sizeof(int));

    for (size_t done = 0; done < bytes.len;) {
        struct iovec rest = {(char *)bytes.data + done, bytes.len - done};
        struct msghdr header = {.msg_iov = &rest, .msg_iovlen = 1};
        if (done == 0 && fd_count > 0) {
            header.msg_control = &control;
            header.msg_controllen = CMSG_SPACE(fd_count * sizeof(int));
        }
        ssize_t sent = sendmsg(socket, &header, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return false;
        done += sent < 0 ? 0 : (size_t)sent;
    }
    return true;
}

static void keep_fds(const struct msghdr *header, struct passed_fds *passed)
{
    const struct cmsghdr *control = CMSG_FIRSTHDR(header);
    passed->some_lost |= (header->msg_flags & MSG_CTRUNC) != 0;
    if (!control || control->cmsg_level != SOL_SOCKET || control->cmsg_type != SCM_RIGHTS)
        return;
    for (size_t i = 0; CMSG_LEN((i + 1) * sizeof(int)) <= control->cmsg_len; i++) {
        int fd = -1;
        memcpy(&fd, CMSG_DATA(control) + i * sizeof(int), sizeof(int));
        passed->some_lost |= passed->count == PASSED_MAX_FDS;
        if (passed->count < PASSED_MAX_FDS)
            passed->fds[passed->count++] = fd;
        else
            fd_close(&fd);
    }
}

bool unix_socket_receive(int socket, int flags, void *data, size_t len, struct passed_fds *passed)
{
    for (size_t done = 0; done < len;) {
        union control control;
        struct iovec rest = {(char *)data + done, len - done};
        struct msghdr header = {.msg_iov = &rest,
                                .msg_iovlen = 1,
                                .msg_control = &control,
                                .msg_controllen = sizeof(control)};
        ssize_t received = recvmsg(socket, &header, flags | MSG_CMSG_CLOEXEC);
        if (received < 0 && errno == EINTR)
            continue;
        if (received <= 0)
            return false;
        keep_fds(&header, passed);
        done += (size_t)received;
    }
    return true;
}

void passed_fds_done(struct passed_fds *passed)
{
    while (passed->count > 0)
        fd_close(&passed->fds[--passed->count]);
}
