#include "base/file.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/path.h"

void fd_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

void dir_close(DIR **directory)
{
    if (*directory)
        closedir(*directory);
    *directory = NULL;
}

bool fds_arrange(int fds[], int count)
{
    for (int i = 0; i < count; i++)
        if ((fds[i] = fcntl(fds[i], F_DUPFD_CLOEXEC, count)) < 0)
            return false;
    for (int i = 0; i < count; i++)
        if (dup2(fds[i], i) < 0)
            return false;
    closefrom(count);
    return true;
}

void fds_close_except(const int *kept, size_t count)
{
    for (int from = STDERR_FILENO + 1;;) {
        int next = INT_MAX;
        for (size_t i = 0; i < count; i++)
            next = kept[i] >= from && kept[i] < next ? kept[i] : next;
        if (next > from)
            close_range((unsigned)from, (unsigned)next - 1, 0);
        if (next == INT_MAX)
            return;
        from = next + 1;
    }
}

/* After a failed read or write: waits if the descriptor does not block, and says to try again. */
static bool worth_retrying(int fd, short event)
{
    if (errno == EAGAIN)
        poll(&(struct pollfd){.fd = fd, .events = event}, 1, -1);
    return errno == EINTR || errno == EAGAIN;
}

int fd_read_all(int fd, size_t max_bytes, struct buf *out, struct error *err)
{
    char chunk[16384];
    for (size_t total = 0;;) {
        ssize_t len = read(fd, chunk, sizeof(chunk));
        if (len == 0)
            return 0;
        if (len < 0 && worth_retrying(fd, POLLIN))
            continue;
        if (len < 0)
            return error_errno(err, "cannot read");
        total += (size_t)len;
        if (total > max_bytes)
            return error_set(err, ERR_TOO_LARGE, "larger than the limit of %zu bytes", max_bytes);
        buf_add_piece(out, (struct span){chunk, (size_t)len}, max_bytes - total);
    }
}

int fd_write_all(int fd, struct span data, struct error *err)
{
    for (size_t done = 0; done < data.len;) {
        ssize_t len = write(fd, data.data + done, data.len - done);
        if (len >= 0)
            done += (size_t)len;
        else if (!worth_retrying(fd, POLLOUT))
            return error_errno(err, "cannot write");
    }
    return 0;
}

int fd_copy(int from, int to)
{
    ssize_t len = 1;
    while (len > 0)
        len = copy_file_range(from, NULL, to, NULL, 1 << 30, 0);
    /* That call does not cross from one kind of file system to another. */
    while (len != 0 && (len = sendfile(to, from, NULL, 1 << 30)) > 0)
        continue;
    return len < 0 ? -1 : 0;
}

const char *fd_path(int fd, char out[FD_PATH_BYTES])
{
    snprintf(out, FD_PATH_BYTES, "/proc/self/fd/%d", fd);
    return out;
}

int fd_copy_all(int from, int to, struct error *err)
{
    return fd_copy(from, to) < 0 || fsync(to) < 0 ? error_errno(err, "cannot copy") : 0;
}

static int open_failure(const char *path, struct error *err)
{
    error_format_errno(err, "cannot open %s", path);
    if (errno == ENOENT || errno == ENOTDIR)
        err->code = ERR_NOT_FOUND;
    return -1;
}

int file_read(const char *path, size_t max_bytes, struct buf *out, struct error *err)
{
    CLEANUP(fd_close) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return open_failure(path, err);
    return fd_read_all(fd, max_bytes, out, err) < 0 ? error_wrap(err, "%s", path) : 0;
}

int file_sync_parent(const char *path, struct error *err)
{
    CLEANUP(string_free) char *parent = path_parent(path);
    CLEANUP(fd_close) int fd = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 || fsync(fd) < 0 ? error_errno(err, "cannot sync %s", parent) : 0;
}

int file_lock(const char *path, int *fd, struct error *err)
{
    CLEANUP(fd_close) int lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (lock < 0 || flock(lock, LOCK_EX) < 0)
        return error_errno(err, "cannot lock %s", path);
    *fd = TAKE_FD(lock);
    return 0;
}

int file_replace(const char *path, struct span data, enum durability durability, struct error *err)
{
    CLEANUP(string_free) char *draft = xasprintf("%s.XXXXXX", path);
    CLEANUP(fd_close) int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return error_errno(err, "cannot write %s", path);
    if (fd_write_all(fd, data, err) < 0 || (durability == FILE_DURABLE && fsync(fd) < 0) ||
        rename(draft, path) < 0) {
        error_format_errno(err, "cannot write %s", path);
        unlink(draft);
        return -1;
    }
    return durability == FILE_DURABLE ? file_sync_parent(path, err) : 0;
}

int directory_open(const char *path, struct error *err)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? error_errno(err, "cannot open %s", path) : fd;
}

int directory_make(const char *path, struct error *err)
{
    if (mkdir(path, 0700) == 0 || errno == EEXIST)
        return 0;
    if (errno == ENOENT && strchr(path, '/')) {
        CLEANUP(string_free) char *parent = path_parent(path);
        if (directory_make(parent, err) < 0)
            return -1;
        if (mkdir(path, 0700) == 0 || errno == EEXIST)
            return 0;
    }
    return error_errno(err, "cannot create the directory %s", path);
}

/* Takes over `fd`. */
static int list_names(int fd, struct strings *out)
{
    CLEANUP(dir_close) DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (!directory) {
        fd_close(&fd);
        return -1;
    }
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(directory);
        if (!entry)
            return errno ? -1 : 0;
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            strings_add(out, entry->d_name);
    }
}

int directory_list(const char *path, struct strings *out, struct error *err)
{
    if (list_names(open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC), out) < 0 && errno != ENOENT)
        return error_errno(err, "cannot list %s", path);
    return 0;
}

/* A directory that is being emptied. */
struct level {
    struct strings names; /* of what is left in it */
    dev_t device;
    ino_t inode;
};

/* A tree can be of any depth, so its removal holds one descriptor and does not recurse. */
struct descent {
    int fd;
    struct level *levels;
    size_t count;
};

static void descent_done(struct descent *descent)
{
    while (descent->count > 0)
        strings_done(&descent->levels[--descent->count].names);
    free(descent->levels);
    fd_close(&descent->fd);
}

static int descent_move(struct descent *descent, const char *name, struct stat *status)
{
    CLEANUP(fd_close) int from = descent->fd;
    descent->fd =
        openat(from < 0 ? AT_FDCWD : from, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return descent->fd < 0 ? -1 : fstat(descent->fd, status);
}

static int descent_enter(struct descent *descent, const char *name)
{
    struct stat status;
    if (descent_move(descent, name, &status) < 0)
        return -1;
    /* Through the descriptor, since the name could have become a link. */
    CLEANUP(string_free) char *self = xasprintf("/proc/self/fd/%d", descent->fd);
    chmod(self, 0700);
    struct level *level = APPEND(descent->levels, descent->count);
    *level = (struct level){.device = status.st_dev, .inode = status.st_ino};
    return list_names(openat(descent->fd, ".", O_RDONLY | O_CLOEXEC), &level->names);
}

/* Fails if the directory was moved meanwhile, so that its parent is another. */
static int descent_leave(struct descent *descent)
{
    struct stat status;
    strings_done(&descent->levels[--descent->count].names);
    const struct level *level = &descent->levels[descent->count - 1];
    if (descent_move(descent, "..", &status) < 0)
        return -1;
    errno = EBUSY;
    return status.st_dev == level->device && status.st_ino == level->inode ? 0 : -1;
}

static int remove_tree(const char *path)
{
    CLEANUP(descent_done) struct descent descent = {.fd = -1};
    if (unlink(path) == 0 || errno == ENOENT)
        return 0;
    if (descent_enter(&descent, path) < 0)
        return -1;
    for (;;) {
        bool is_emptied = descent.levels[descent.count - 1].names.count == 0;
        if (is_emptied && descent.count == 1)
            return rmdir(path);
        if (is_emptied && descent_leave(&descent) < 0)
            return -1;
        struct strings *names = &descent.levels[descent.count - 1].names;
        char **name = &names->items[names->count - 1];
        if (unlinkat(descent.fd, *name, is_emptied ? AT_REMOVEDIR : 0) == 0 || errno == ENOENT) {
            string_free(name);
            names->count--;
        } else if (is_emptied || descent_enter(&descent, *name) < 0) {
            return -1;
        }
    }
}

int tree_remove(const char *path, struct error *err)
{
    return remove_tree(path) < 0 ? error_errno(err, "cannot remove %s", path) : 0;
}

char *link_read(const char *directory, const char *name)
{
    char text[PATH_MAX];
    CLEANUP(string_free) char *path = path_join(directory, name);
    ssize_t len = readlink(path, text, sizeof(text));
    return len > 0 && len < PATH_MAX ? xstrndup(text, (size_t)len) : NULL;
}

int link_replace(const char *directory, const char *name, const char *text)
{
    CLEANUP(string_free) char *path = path_join(directory, name);
    CLEANUP(string_free) char *draft = xasprintf("%s.%d", path, getpid());
    unlink(draft);
    return symlink(text, draft) < 0 ? -1 : rename(draft, path);
}

bool file_ignores_case(const char *path)
{
    CLEANUP(string_free) char *other = xstrdup(path);
    for (char *letter = strrchr(other, '/'); *letter; letter++)
        *letter ^= isalpha((unsigned char)*letter) ? 'a' ^ 'A' : 0;
    struct stat one;
    struct stat two;
    return strcmp(path, other) != 0 && lstat(path, &one) == 0 && lstat(other, &two) == 0 &&
           one.st_dev == two.st_dev && one.st_ino == two.st_ino;
}

int file_real_path(const char *path, char **out, struct error *err)
{
    char *real = realpath(path, NULL);
    if (!real)
        return open_failure(path, err);
    *out = real;
    return 0;
}

int file_absolute_path(const char *path, char **out, struct error *err)
{
    CLEANUP(string_free) char *here = NULL;
    if (path[0] != '/' && file_real_path(".", &here, err) < 0)
        return -1;
    *out = here ? path_join(here, path) : xstrdup(path);
    return 0;
}
