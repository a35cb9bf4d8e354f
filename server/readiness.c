#include "server/readiness.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/file.h"
#include "server/common/log.h"

#define READY "READY=1"

int readiness_open(void)
{
    const char *path = getenv("NOTIFY_SOCKET");
    struct sockaddr_un manager = {.sun_family = AF_UNIX};
    size_t len = path ? strlen(path) : 0;
    if (len == 0 || len > sizeof(manager.sun_path))
        return -1;
    memcpy(manager.sun_path, path, len);
    if (path[0] == '@')
        manager.sun_path[0] = '\0';
    CLEANUP(fd_close) int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + len);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&manager, size) == 0)
        return TAKE_FD(fd);
    log_line("cannot reach the service manager at %s: %m", path);
    return -1;
}

void readiness_announce(int *fd)
{
    if (*fd >= 0 && send(*fd, READY, strlen(READY), MSG_DONTWAIT) < 0)
        log_line("cannot tell the service manager: %m");
    fd_close(fd);
}
