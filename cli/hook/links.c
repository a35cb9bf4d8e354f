#include "cli/hook/links.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"

/* As many as the kernel follows. */
#define MAX_LINKS 40

/* Walks to the first link, and gives in *next the path with that link replaced; NULL at the end. */
static int follow_first(const char *path, struct strings *names, char **next, struct error *err)
{
    CLEANUP(string_free) char *real = xstrdup("/");
    struct span rest = span_of(path);
    for (struct span segment; span_next(&rest, '/', &segment);) {
        CLEANUP(string_free)
        char *joined = xasprintf("%s/%.*s", real, (int)segment.len, segment.data);
        CLEANUP(string_free) char *step = path_normalize(joined);
        if (path_below("/proc", step) || path_below("/dev", step))
            return error_set(err, ERR_DENIED, "refused: no file tool may reach into %s", step);

        char target[PATH_MAX + 1] = {0};
        if (readlink(step, target, PATH_MAX) >= 0) {
            CLEANUP(string_free) char *name = xasprintf("%s/%.*s", step, (int)rest.len, rest.data);
            strings_adopt(names, path_normalize(name));
            *next = xasprintf("%s/%s/%.*s", target[0] == '/' ? "" : real, target, (int)rest.len,
                              rest.data);
            return 0;
        }
        if (errno != EINVAL && errno != ENOENT && errno != ENOTDIR)
            return error_errno(err, "cannot tell where %.200s leads", step);
        free(real);
        real = TAKE(step);
    }
    strings_adopt(names, TAKE(real));
    return 0;
}

int links_follow(const char *path, struct strings *names, struct error *err)
{
    if (strlen(path) >= PATH_MAX)
        return error_set(err, ERR_TOO_LARGE, "a path exceeds %d bytes", PATH_MAX);
    CLEANUP(string_free) char *way = xstrdup(path);
    for (unsigned links = 0; way; links++) {
        CLEANUP(string_free) char *current = TAKE(way);
        if (links > MAX_LINKS)
            return error_set(err, ERR_USAGE, "%s leads through a loop of links", path);
        if (follow_first(current, names, &way, err) < 0)
            return -1;
    }
    return 0;
}

bool links_may_divert(const char *path)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
    CLEANUP(fd_close) int fd = (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof(how));
    return fd < 0 && errno != ENOENT && errno != ENOTDIR && errno != EACCES;
}
