#include "executor/backends/container/mount_watch.h"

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
#include "jail/shared/mount_api.h"

#define CHANGED "%s changed while the sandbox was being made; try again"

/*
 * What we may not read gives no events. Such a file's time of change still shows a rename, and
 * such a directory, unless it is ours, is in no tree that a command changes.
 */
static bool watch(int events, struct watched *watched)
{
    struct stat status;
    CLEANUP(string_free) char *self = xasprintf("/proc/self/fd/%d", watched->file);
    if (fstat(watched->file, &status) < 0)
        return false;
    errno = ELOOP;
    if (S_ISLNK(status.st_mode))
        return false;
    /* A file could also come back by a hard link, which changes its count of them. */
    uint32_t changes = IN_MOVE_SELF | (S_ISDIR(status.st_mode) ? 0 : IN_ATTRIB);
    if (inotify_add_watch(events, self, changes) >= 0)
        return true;
    if (!S_ISDIR(status.st_mode))
        watched->changed = status.st_ctim;
    return errno == EACCES && (!S_ISDIR(status.st_mode) || status.st_uid != geteuid());
}

static bool has_changed(const struct watched *watched)
{
    struct stat status;
    return watched->changed.tv_sec != 0 &&
           (fstat(watched->file, &status) < 0 || status.st_ctim.tv_sec != watched->changed.tv_sec ||
            status.st_ctim.tv_nsec != watched->changed.tv_nsec);
}

int mount_watch_begin(const struct strings *paths, struct mount_watch *out, struct error *err)
{
    for (size_t i = 0; i < paths->count; i++) {
        char *path = xstrdup(paths->items[i]);
        for (; path[1]; path = path_parent(path))
            strings_adopt(&out->paths, path);
        free(path);
    }
    strings_sort_unique(&out->paths);
    out->watched = xcalloc(out->paths.count, sizeof(*out->watched));
    for (size_t i = 0; i < out->paths.count; i++)
        out->watched[i].file = -1;
    if ((out->events = inotify_init1(IN_CLOEXEC)) < 0)
        return error_errno(err, "cannot watch the container's mounts");
    for (size_t i = 0; i < out->paths.count; i++) {
        out->watched[i].file = open_without_links(AT_FDCWD, out->paths.items[i]);
        if (out->watched[i].file < 0 || !watch(out->events, &out->watched[i]))
            return error_errno(err, "cannot watch %s", out->paths.items[i]);
    }
    return mount_watch_confirm(out, err);
}

int mount_watch_confirm(const struct mount_watch *mount_watch, struct error *err)
{
    for (size_t i = 0; i < mount_watch->paths.count; i++) {
        CLEANUP(fd_close) int file = open_without_links(AT_FDCWD, mount_watch->paths.items[i]);
        if (!fds_are_same_file(mount_watch->watched[i].file, file) ||
            has_changed(&mount_watch->watched[i]))
            return error_set(err, ERR_SYSTEM, CHANGED, mount_watch->paths.items[i]);
    }
    if (poll(&(struct pollfd){mount_watch->events, POLLIN, 0}, 1, 0) != 0)
        return error_set(err, ERR_SYSTEM, CHANGED, "a mounted path");
    return 0;
}

void mount_watch_done(struct mount_watch *mount_watch)
{
    for (size_t i = 0; mount_watch->watched && i < mount_watch->paths.count; i++)
        fd_close(&mount_watch->watched[i].file);
    free(TAKE(mount_watch->watched));
    strings_done(&mount_watch->paths);
    fd_close(&mount_watch->events);
}
