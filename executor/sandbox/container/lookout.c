#include "executor/sandbox/container/lookout.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "executor/sandbox/mount_api.h"

#define CHANGED "%s changed while the sandbox was being made; try again"

/* What we may neither read nor own cannot be watched, and is in no tree that a command changes. */
static bool watch(int events, int file)
{
    struct stat status;
    CLEANUP(string_free) char *self = xasprintf("/proc/self/fd/%d", file);
    if (fstat(file, &status) < 0)
        return false;
    errno = ELOOP;
    if (S_ISLNK(status.st_mode))
        return false;
    /* A file could also come back by a hard link, which changes its count of them. */
    uint32_t changes = IN_MOVE_SELF | (S_ISDIR(status.st_mode) ? 0 : IN_ATTRIB);
    return inotify_add_watch(events, self, changes) >= 0 ||
           (errno == EACCES && (status.st_uid != geteuid() || status.st_mode == S_IFREG));
}

int lookout_begin(const struct strings *paths, struct lookout *out, struct error *err)
{
    for (size_t i = 0; i < paths->count; i++) {
        char *path = xstrdup(paths->items[i]);
        for (; path[1]; path = path_parent(path))
            strings_adopt(&out->paths, path);
        free(path);
    }
    strings_sort_unique(&out->paths);
    out->files = xcalloc(out->paths.count, sizeof(*out->files));
    for (size_t i = 0; i < out->paths.count; i++)
        out->files[i] = -1;
    if ((out->events = inotify_init1(IN_CLOEXEC)) < 0)
        return error_errno(err, "cannot watch the container's mounts");
    for (size_t i = 0; i < out->paths.count; i++) {
        out->files[i] = open_without_links(AT_FDCWD, out->paths.items[i]);
        if (out->files[i] < 0 || !watch(out->events, out->files[i]))
            return error_errno(err, "cannot watch %s", out->paths.items[i]);
    }
    return lookout_confirm(out, err);
}

int lookout_confirm(const struct lookout *lookout, struct error *err)
{
    for (size_t i = 0; i < lookout->paths.count; i++) {
        CLEANUP(fd_close) int file = open_without_links(AT_FDCWD, lookout->paths.items[i]);
        if (!fds_are_same_file(lookout->files[i], file))
            return error_set(err, ERR_SYSTEM, CHANGED, lookout->paths.items[i]);
    }
    if (poll(&(struct pollfd){lookout->events, POLLIN, 0}, 1, 0) != 0)
        return error_set(err, ERR_SYSTEM, CHANGED, "a mounted path");
    return 0;
}

void lookout_done(struct lookout *lookout)
{
    for (size_t i = 0; lookout->files && i < lookout->paths.count; i++)
        fd_close(&lookout->files[i]);
    free(TAKE(lookout->files));
    strings_done(&lookout->paths);
    fd_close(&lookout->events);
}
