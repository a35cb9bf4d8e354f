#include "executor/backends/landlock/spot.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

#define UNLINKED " (deleted)"

/* These would mean the warden's own. */
static const struct {
    const char *path;
    const char *in_proc;
} personal[] = {
    {"/proc/self", "."},    {"/proc/thread-self", "."}, {"/dev/fd", "fd"},
    {"/dev/stdin", "fd/0"}, {"/dev/stdout", "fd/1"},    {"/dev/stderr", "fd/2"},
};

static char *in_proc(const struct call *call, const char *place, const char *rest)
{
    return xasprintf("/proc/%d/%s%s%s", call->thread, place, rest[0] ? "/" : "", rest);
}

/* The path as the warden must spell it. */
static char *respell(const struct call *call, int directory, const char *path, bool anywhere,
                     bool *moved)
{
    if (path[0] != '/') {
        CLEANUP(string_free) char *numbered = xasprintf("fd/%d", directory);
        return in_proc(call, directory == AT_FDCWD ? "cwd" : numbered, path);
    }
    for (size_t i = 0; i < COUNT(personal); i++)
        if (path_below(personal[i].path, path))
            return in_proc(call, personal[i].in_proc, path_below(personal[i].path, path));

    const struct view *view = call->warden->view;
    CLEANUP(string_free) char *normal = path_normalize(path);
    if (!(anywhere || path_below(VIEW_SHARED_MEMORY, normal)) ||
        view_access(&view->host, normal) > ACCESS_NONE)
        return xstrdup(path);
    CLEANUP(string_free) char *located = view_locate(view, normal);
    *moved = strcmp(located, normal) != 0;
    return *moved ? TAKE(located) : xstrdup(path);
}

static bool hold(const char *path, int flags, struct spot *spot)
{
    char real[PATH_MAX];
    if ((spot->fd = open(path, O_PATH | O_CLOEXEC | flags)) < 0)
        return false;
    spot->self = xasprintf("/proc/self/fd/%d", spot->fd);
    ssize_t len = readlink(spot->self, real, sizeof(real));
    if (len < 0 || len == sizeof(real)) {
        errno = ENAMETOOLONG;
        return false;
    }
    spot->real = xstrndup(real, (size_t)len);
    spot->unlinked = text_ends_with(spot->real, UNLINKED);
    return true;
}

/* The name keeps its final slashes, which mean something to the kernel. */
static bool hold_entry(const char *path, struct spot *spot)
{
    size_t end = strlen(path);
    while (end > 1 && path[end - 1] == '/')
        end--;
    CLEANUP(string_free) char *bare = xstrndup(path, end);
    const char *name = path_name(bare);
    CLEANUP(string_free) char *parent = xstrndup(bare, (size_t)(name - bare));
    errno = EINVAL;
    if (!name[0] || strcmp(name, ".") == 0 || strcmp(name, "..") == 0 ||
        !hold(parent, O_DIRECTORY, spot))
        return false;
    CLEANUP(string_free) char *directory = TAKE(spot->real);
    spot->real = path_join(directory, name);
    spot->name = xstrdup(path + (name - bare));
    spot->unlinked = false;
    return true;
}

bool spot_find(const struct call *call, int directory, const char *path, enum spot_kind kind,
               bool anywhere, struct spot *out)
{
    CLEANUP(string_free) char *spelled = respell(call, directory, path, anywhere, &out->moved);
    if (kind == SPOT_ENTRY)
        return hold_entry(spelled, out);
    return hold(spelled, kind == SPOT_LINK && path[0] ? O_NOFOLLOW : 0, out);
}

bool spot_hold(const char *path, struct spot *out)
{
    return hold(path, 0, out);
}

bool spot_allows(const struct call *call, const struct spot *spot, enum access access)
{
    /* A denied file that the user has replaced is still denied, for whoever kept a hold on it. */
    const struct manifest *host = &call->warden->view->host;
    CLEANUP(string_free)
    char *former =
        xstrndup(spot->real, strlen(spot->real) - (spot->unlinked ? strlen(UNLINKED) : 0));
    return spot->real[0] == '/' && view_access(host, spot->real) >= access &&
           view_access(host, former) >= access;
}

bool spot_needs_warden(const struct call *call, const struct spot *spot, enum access access)
{
    return spot_allows(call, spot, access) &&
           (spot->moved || view_needs_warden(call->warden->view, spot->real, access));
}

void spot_done(struct spot *spot)
{
    fd_close(&spot->fd);
    string_free(&spot->name);
    string_free(&spot->real);
    string_free(&spot->self);
    *spot = (struct spot)SPOT_INIT;
}
