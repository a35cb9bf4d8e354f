#include "executor/guard/calls/location.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

/* As many as the kernel follows. */
#define MAX_LINKS 40
#define OWN_DESCRIPTORS "/proc/self/fd"

/* The state of a walk, whose real path so far is the location's. That is "" for the root. */
struct path_walk {
    const struct location_view *view;
    const struct system_call *call;
    struct location_request request;
    struct location *location;
    size_t len;
    size_t floor; /* where ".." stops */
    int directory;
    unsigned links;
};

static int open_directory(const struct location_view *view, const char *path)
{
    struct open_how how = {.flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
                           .resolve = RESOLVE_NO_SYMLINKS};
    return (int)syscall(SYS_openat2, view->root, path[0] ? path + 1 : ".", &how, sizeof(how));
}

/* Opens the directory of a location whose path has no link before its last name. */
static int settle(const struct location_view *view, struct location *location)
{
    if (!location->path[0])
        memcpy(location->path, "/", sizeof("/"));
    char *slash = strrchr(location->path, '/');
    *slash = '\0';
    location->parent = open_directory(view, location->path);
    *slash = '/';
    location->name = slash[1] ? slash + 1 : ".";
    if (location->parent < 0)
        return errno;
    location->exists = statx(location->parent, location->name, AT_SYMLINK_NOFOLLOW, LOCATION_STATX,
                             &location->status) == 0;
    return location->exists || errno == ENOENT ? 0 : errno;
}

static bool add_name(struct path_walk *walk, struct span name)
{
    if (walk->len + 1 + name.len >= PATH_MAX)
        return false;
    walk->location->path[walk->len] = '/';
    memcpy(walk->location->path + walk->len + 1, name.data, name.len);
    walk->location->path[walk->len += 1 + name.len] = '\0';
    return true;
}

static bool next_name(struct span *rest, struct span *name)
{
    while (span_next(rest, '/', name))
        if (name->len > 0 && !span_equals(*name, "."))
            return true;
    return false;
}

/* Adds the names as they are. False at a "..", or if there is no room. */
static bool add_plainly(struct path_walk *walk, struct span rest)
{
    for (struct span name; next_name(&rest, &name);)
        if (span_equals(name, "..") || !add_name(walk, name))
            return false;
    return true;
}

static int go_back(struct path_walk *walk, size_t len)
{
    walk->location->path[walk->len = len] = '\0';
    fd_close(&walk->directory);
    walk->directory = open_directory(walk->view, walk->location->path);
    return walk->directory < 0 ? errno : 0;
}

static int go_up(struct path_walk *walk)
{
    if (walk->len > walk->floor)
        return go_back(walk, (size_t)(strrchr(walk->location->path, '/') - walk->location->path));
    return walk->request.resolve & RESOLVE_BENEATH ? EXDEV : 0;
}

/* In the guard's eyes, "self" would be the guard. */
static int go_down(struct path_walk *walk, const char *name, bool is_self)
{
    char thread[16];
    snprintf(thread, sizeof(thread), "%d", walk->call->thread);
    CLEANUP(fd_close) int above = walk->directory;
    walk->directory = openat(is_self ? walk->call->proc : above, is_self ? thread : name,
                             O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return walk->directory < 0 ? errno : 0;
}

static int walk_along(struct path_walk *walk, const char *text);

static int follow(struct path_walk *walk, const char *name, const char *target, struct span rest)
{
    struct location *location = walk->location;
    uint64_t resolve = walk->request.resolve;
    bool is_magic = text_starts_with(location->path, "/proc/");
    if (++walk->links > MAX_LINKS || resolve & RESOLVE_NO_SYMLINKS ||
        (is_magic && resolve & (RESOLVE_NO_MAGICLINKS | RESOLVE_BENEATH | RESOLVE_IN_ROOT)))
        return ELOOP;
    if (is_magic && rest.len == 0 && location->file < 0) {
        location->file = openat(walk->directory, name, O_PATH | O_CLOEXEC);
        if (strcmp(location->path, OWN_DESCRIPTORS) == 0)
            location->descriptor = (int)strtol(name, NULL, 10);
    }
    location->ends_in_slash |= rest.len == 0 && text_ends_with(target, "/");
    if (is_magic && target[0] != '/')
        return ENOTDIR;
    CLEANUP(string_free) char *text = xasprintf("%s/%.*s", target, (int)rest.len, rest.data);
    return walk_along(walk, text);
}

static int walk_along(struct path_walk *walk, const char *text)
{
    int result = 0;
    if (text[0] == '/')
        result = walk->request.resolve & RESOLVE_BENEATH ? EXDEV : go_back(walk, walk->floor);
    struct span rest = span_of(text);
    for (struct span segment; result == 0 && next_name(&rest, &segment);) {
        if (span_equals(segment, "..")) {
            result = go_up(walk);
            continue;
        }
        while (span_starts_with(rest, "/"))
            rest = (struct span){rest.data + 1, rest.len - 1};
        CLEANUP(string_free) char *name = span_dup(segment);
        CLEANUP(string_free) char *target = xcalloc(PATH_MAX, 1);
        bool is_self = strcmp(walk->location->path, "/proc") == 0 &&
                       (strcmp(name, "self") == 0 || strcmp(name, "thread-self") == 0);
        if (!is_self && (rest.len > 0 || walk->request.follows) &&
            readlinkat(walk->directory, name, target, PATH_MAX - 1) > 0)
            return follow(walk, name, target, rest);
        if (!add_name(walk, is_self ? span_of("self") : segment))
            return ENAMETOOLONG;
        if (rest.len > 0 && (result = go_down(walk, name, is_self)) != 0)
            add_plainly(walk, rest);
    }
    return result;
}

/* The path of the caller's descriptor or directory. With `file`, also a descriptor of it. */
static int read_start(const struct system_call *call, int directory, char out[PATH_MAX], int *file)
{
    char link[FD_PATH_BYTES];
    snprintf(link, sizeof(link), directory == AT_FDCWD ? "%d/cwd" : "%d/fd/%d", call->thread,
             directory);
    CLEANUP(fd_close) int fd = file ? openat(call->proc, link, O_PATH | O_CLOEXEC) : -1;
    ssize_t len = file ? -1 : readlinkat(call->proc, link, out, PATH_MAX);
    /* Only the process itself may list the descriptors of one that is closed to debuggers. */
    if (len < 0 && fd < 0 && errno == EACCES && directory != AT_FDCWD)
        fd = call_take(call, directory);
    if (fd >= 0)
        len = readlink(fd_path(fd, link), out, PATH_MAX);
    if (file)
        *file = TAKE_FD(fd);
    int result = len < 0           ? (errno == ENOENT ? EBADF : errno)
                 : len == PATH_MAX ? ENAMETOOLONG
                 : out[0] != '/'   ? ENOTDIR
                                   : 0;
    out[result != 0 || len == 1 ? 0 : len] = '\0';
    return result;
}

static int resolve(struct path_walk *walk, const char *text)
{
    struct location *location = walk->location;
    struct location_request request = walk->request;
    bool is_rooted = request.resolve & (RESOLVE_BENEATH | RESOLVE_IN_ROOT);
    location->path[0] = '\0';
    if (text[0] != '/' || is_rooted) {
        int result = read_start(walk->call, request.directory, location->path,
                                text[0] ? NULL : &location->file);
        if (result != 0)
            return result;
    }
    size_t start = walk->len = strlen(location->path);
    walk->floor = is_rooted ? start : 0;

    /* Nearly every path has no link and no "..", and takes two calls. */
    if (!(is_rooted && text[0] == '/') && add_plainly(walk, span_of(text))) {
        int result = settle(walk->view, location);
        if (!text[0] || (result != ELOOP && !(request.follows && location->exists &&
                                              S_ISLNK(location->status.stx_mode))))
            return result;
        fd_close(&location->parent);
    }
    location->exists = false;
    int result = go_back(walk, start);
    result = result ? result : walk_along(walk, text);
    return result ? result : settle(walk->view, location);
}

/* What a descriptor leads to may be deleted, a pipe, or a file of the host's with the same path. */
static int hold_to_descriptor(struct location *location)
{
    struct statx file;
    if (statx(location->file, "", AT_EMPTY_PATH, LOCATION_STATX, &file) < 0)
        return errno;
    if (location->exists && location->status.stx_ino == file.stx_ino &&
        location->status.stx_dev_major == file.stx_dev_major &&
        location->status.stx_dev_minor == file.stx_dev_minor)
        return 0;
    fd_close(&location->parent);
    location->exists = true;
    location->status = file;
    location->name = location->path;
    location->path[0] = '\0';
    return 0;
}

int location_find(const struct location_view *view, const struct system_call *call,
                  struct location_request request, struct location *out)
{
    const char *path = request.path;
    size_t end = strlen(path);
    while (end > 1 && path[end - 1] == '/')
        end--;
    const char *slash = memrchr(path, '/', end);
    struct span last = {slash ? slash + 1 : path, end - (size_t)(slash ? slash + 1 - path : 0)};
    out->ends_in_slash = path[end] == '/';
    out->ends_in_dot = span_equals(last, ".") || span_equals(last, "..");
    request.follows |= out->ends_in_dot || (out->ends_in_slash && !request.is_entry);

    CLEANUP(string_free)
    char *elsewhere = view->relocate && path[0] == '/' && !request.resolve
                          ? view->relocate(view->context, path, request.is_read)
                          : NULL;
    out->moved = elsewhere != NULL;
    struct path_walk walk = {view, call, request, out, .directory = -1};
    int result = resolve(&walk, elsewhere ? elsewhere : path);
    fd_close(&walk.directory);
    if (out->file >= 0)
        return hold_to_descriptor(out);
    if (result == 0 && out->ends_in_dot && !(out->exists && S_ISDIR(out->status.stx_mode)))
        return out->exists ? ENOTDIR : ENOENT;
    return result;
}

int location_open(const struct location *location)
{
    return location->file >= 0
               ? fcntl(location->file, F_DUPFD_CLOEXEC, 0)
               : openat(location->parent, location->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
}

bool location_list(const struct location *location, struct strings *out)
{
    struct error ignored;
    char self[FD_PATH_BYTES];
    CLEANUP(fd_close) int directory = location_open(location);
    return directory >= 0 && directory_list(fd_path(directory, self), out, &ignored) == 0;
}

bool location_is_empty(const struct location *location)
{
    CLEANUP(strings_done) struct strings names = {0};
    return location_list(location, &names) && names.count == 0;
}

bool location_is_in_proc(const struct location *location)
{
    if (location->status.stx_dev_major != 0)
        return false;
    struct statfs system;
    CLEANUP(fd_close) int file = location_open(location);
    return fstatfs(file, &system) < 0 || system.f_type == PROC_SUPER_MAGIC;
}

void location_done(struct location *location)
{
    fd_close(&location->parent);
    fd_close(&location->file);
    memset(location, 0, offsetof(struct location, path) + 1);
    location->parent = location->file = location->descriptor = -1;
}
