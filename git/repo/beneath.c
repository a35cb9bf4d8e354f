#include "git/repo/beneath.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"

#define WALK_MAX_ENTRIES 1000000
#define WALK_MAX_PATH_BYTES 1024

static int open_child(int parent, const char *name, bool create)
{
    const int flags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    int fd = openat(parent, name, flags);
    if (fd >= 0 || !create)
        return fd;
    if (errno == ENOTDIR)
        unlinkat(parent, name, 0);
    if (mkdirat(parent, name, 0755) < 0 && errno != EEXIST)
        return -1;
    return openat(parent, name, flags);
}

/* The directory that holds the last segment of `path`. */
static int open_parent(int top, const char *path, bool create)
{
    struct span rest = {path, (size_t)(path_name(path) - path)};
    if (rest.len == 0)
        return fcntl(top, F_DUPFD_CLOEXEC, 0);
    CLEANUP(fd_close) int at = -1;
    for (struct span segment; span_next(&rest, '/', &segment);) {
        CLEANUP(string_free) char *name = span_dup(segment);
        CLEANUP(fd_close) int parent = at;
        at = open_child(parent < 0 ? top : parent, name, create);
        if (at < 0)
            return -1;
    }
    return TAKE_FD(at);
}

static int open_last(int top, const char *path, int flags)
{
    flags |= O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    struct open_how how = {.flags = (unsigned)flags,
                           .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS};
    int fd = (int)syscall(SYS_openat2, top, path, &how, sizeof(how));
    /* A filter that does not know the call may give either. */
    if (fd >= 0 || (errno != ENOSYS && errno != EPERM))
        return fd;
    CLEANUP(fd_close) int parent = open_parent(top, path, false);
    return parent < 0 ? -1 : openat(parent, path_name(path), flags);
}

static bool means_absent(int number)
{
    return number == ENOENT || number == ENOTDIR || number == ELOOP || number == ENXIO;
}

int beneath_open(int top, const char *path, struct error *err)
{
    CLEANUP(fd_close) int fd = open_last(top, path, 0);
    if (fd < 0 && !means_absent(errno))
        return error_errno(err, "cannot open git's %s", path);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return error_set(err, ERR_NOT_FOUND, "git's %s is missing or not a regular file", path);
    return TAKE_FD(fd);
}

int beneath_read(int top, const char *path, size_t max_bytes, struct buf *out, struct error *err)
{
    CLEANUP(fd_close) int fd = beneath_open(top, path, err);
    if (fd < 0)
        return -1;
    return fd_read_all(fd, max_bytes, out, err) < 0 ? error_wrap(err, "git's %s", path) : 0;
}

int beneath_read_path(const char *path, size_t max_bytes, struct buf *out, struct error *err)
{
    CLEANUP(fd_close) int top = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    return beneath_read(top, path + 1, max_bytes, out, err);
}

bool beneath_stat(int top, const char *path, struct stat *out)
{
    if (!strchr(path, '/'))
        return fstatat(top, path, out, AT_SYMLINK_NOFOLLOW) == 0;
    CLEANUP(fd_close) int parent = open_parent(top, path, false);
    return parent >= 0 && fstatat(parent, path_name(path), out, AT_SYMLINK_NOFOLLOW) == 0;
}

bool beneath_has(int top, const char *path)
{
    struct stat ignored;
    return beneath_stat(top, path, &ignored);
}

int beneath_make_directory(int top, const char *path, struct error *err)
{
    CLEANUP(fd_close) int parent = open_parent(top, path, true);
    CLEANUP(fd_close) int fd = parent < 0 ? -1 : open_child(parent, path_name(path), true);
    return fd < 0 ? error_errno(err, "cannot create git's %s", path) : 0;
}

/* A directory that is in the way is renamed, since it may hold something of value. */
static int rename_over(int parent, const char *draft, const char *name, uint32_t unique)
{
    if (renameat(parent, draft, parent, name) == 0)
        return 0;
    CLEANUP(string_free) char *displaced = xasprintf("%s.displaced-%08x", name, unique);
    if (errno != EISDIR ||
        (unlinkat(parent, name, AT_REMOVEDIR) < 0 && renameat(parent, name, parent, displaced) < 0))
        return -1;
    return renameat(parent, draft, parent, name);
}

int beneath_write(int top, const char *path, struct span data, struct error *err)
{
    /* Git overlooks a name that ends so, and a leftover is swept with the stale locks. */
    uint32_t unique = randombytes_random();
    CLEANUP(string_free) char *draft = xasprintf("writ-%08x.lock", unique);
    CLEANUP(fd_close) int parent = open_parent(top, path, true);
    CLEANUP(fd_close)
    int fd = parent < 0 ? -1 : openat(parent, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (fd < 0)
        return error_errno(err, "cannot write git's %s", path);
    if (fd_write_all(fd, data, err) < 0 ||
        rename_over(parent, draft, path_name(path), unique) < 0) {
        error_format_errno(err, "cannot write git's %s", path);
        unlinkat(parent, draft, 0);
        return -1;
    }
    return 0;
}

void beneath_remove(int top, const char *path)
{
    CLEANUP(fd_close) int parent = open_parent(top, path, false);
    if (parent >= 0)
        unlinkat(parent, path_name(path), 0);
}

void beneath_set_time(int top, const char *path, struct timespec time)
{
    CLEANUP(fd_close) int parent = open_parent(top, path, false);
    if (parent >= 0)
        utimensat(parent, path_name(path), (struct timespec[]){time, time}, AT_SYMLINK_NOFOLLOW);
}

struct beneath_listing {
    bool (*enter)(const char *path);
    struct strings *files;
    struct strings *directories;
    size_t seen;
};

static bool is_directory(DIR *directory, const struct dirent *entry)
{
    struct stat status;
    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_DIR;
    return beneath_stat(dirfd(directory), entry->d_name, &status) && S_ISDIR(status.st_mode);
}

static int walk_from(struct beneath_listing *walk, int parent, const char *name, const char *path,
                     struct error *err)
{
    int fd = open_last(parent, name, O_DIRECTORY);
    CLEANUP(dir_close) DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (!directory) {
        fd_close(&fd);
        return means_absent(errno) ? 0 : error_errno(err, "cannot list git's %s", path);
    }
    if (walk->directories)
        strings_add(walk->directories, path);
    for (const struct dirent *entry; (entry = readdir(directory));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        CLEANUP(string_free)
        char *below = strcmp(path, ".") ? path_join(path, entry->d_name) : xstrdup(entry->d_name);
        if (++walk->seen > WALK_MAX_ENTRIES || strlen(below) > WALK_MAX_PATH_BYTES)
            return error_set(err, ERR_TOO_LARGE, "git's %s has too many files, or too deep", path);
        if (!is_directory(directory, entry))
            strings_adopt(walk->files, TAKE(below));
        else if (walk->enter(below) && walk_from(walk, fd, entry->d_name, below, err) < 0)
            return -1;
    }
    return 0;
}

int beneath_walk(int top, const char *path, bool (*enter)(const char *path), struct strings *files,
                 struct strings *directories, struct error *err)
{
    return walk_from(&(struct beneath_listing){enter, files, directories, 0}, top, path, path, err);
}
