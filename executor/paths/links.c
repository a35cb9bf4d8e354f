#include "executor/paths/links.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/path.h"
#include "policy/decide/devices.h"

/* As many as the kernel follows. */
#define MAX_LINKS 40

bool links_is_per_process(const char *path)
{
    return path_below("/proc", path) || path_below("/dev", path);
}

/* Walks to the first link, and gives in *next the path with that link replaced; NULL at the end. */
static int follow_first(const char *path, const struct links_gate *gate, struct strings *names,
                        char **next, struct error *err)
{
    CLEANUP(string_free) char *real = xstrdup("/");
    struct span rest = span_of(path);
    for (struct span segment; span_next(&rest, '/', &segment);) {
        CLEANUP(string_free)
        char *joined = xasprintf("%s/%.*s", real, (int)segment.len, segment.data);
        CLEANUP(string_free) char *step = path_normalize(joined);
        if (links_is_per_process(step) && strcmp(step, DEVICES) != 0 && !device_is_hosts(step)) {
            strings_adopt(names, TAKE(step));
            return 0;
        }

        char target[PATH_MAX + 1] = {0};
        bool looks = !gate || gate->may_look(gate->context, step);
        if (looks && readlink(step, target, PATH_MAX) >= 0) {
            strings_adopt(names, TAKE(step));
            *next = xasprintf("%s/%s/%.*s", target[0] == '/' ? "" : real, target, (int)rest.len,
                              rest.data);
            return 0;
        }
        if (looks && errno != EINVAL && errno != ENOENT && errno != ENOTDIR &&
            !(errno == EACCES && gate))
            return error_errno(err, "cannot tell where %.200s leads", step);
        free(real);
        real = TAKE(step);
    }
    strings_adopt(names, TAKE(real));
    return 0;
}

int links_follow(const char *path, const struct links_gate *gate, struct strings *names,
                 struct error *err)
{
    if (strlen(path) >= PATH_MAX)
        return error_set(err, ERR_TOO_LARGE, "a path exceeds %d bytes", PATH_MAX);
    CLEANUP(string_free) char *way = xstrdup(path);
    for (unsigned links = 0; way; links++) {
        CLEANUP(string_free) char *current = TAKE(way);
        if (links > MAX_LINKS)
            return error_set(err, ERR_USAGE, "%s leads through a loop of links", path);
        if (follow_first(current, gate, names, &way, err) < 0)
            return -1;
    }
    return 0;
}
