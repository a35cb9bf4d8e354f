#include "executor/guard/closed_directories.h"

#include <sys/stat.h>

#include "base/file.h"

#define LISTABLE (S_IRUSR | S_IXUSR)

bool closed_directories_include(mode_t mode)
{
    return S_ISDIR(mode) && (mode & LISTABLE) != LISTABLE;
}

static bool is_still_closed(int fd, struct stat *status)
{
    return fstat(fd, status) == 0 && status->st_nlink > 0 &&
           closed_directories_include(status->st_mode);
}

void closed_directories_add(struct closed_directories *closed, const struct location *location)
{
    struct stat status;
    for (size_t i = closed->count; i-- > 0;) {
        if (is_still_closed(closed->fds[i], &status))
            continue;
        fd_close(&closed->fds[i]);
        closed->fds[i] = closed->fds[--closed->count];
    }
    if (closed->count < CLOSED_DIRECTORIES_MAX)
        closed->fds[closed->count++] = location_open(location);
}

void closed_directories_open(struct closed_directories *closed)
{
    while (closed->count > 0) {
        struct stat status;
        char self[FD_PATH_BYTES];
        CLEANUP(fd_close) int fd = closed->fds[--closed->count];
        if (is_still_closed(fd, &status))
            chmod(fd_path(fd, self), (status.st_mode & 07777) | LISTABLE);
    }
}
