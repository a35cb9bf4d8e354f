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
