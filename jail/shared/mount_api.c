#include "jail/shared/mount_api.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/mount.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"

#ifndef AT_RECURSIVE
#define AT_RECURSIVE 0x8000
#endif

/* An empty file takes none of a tmpfs's size, but 1 KiB of the kernel's memory. */
#define BYTES_A_FILE 4096
#define FEWEST_FILES 8192

static int open_place(int directory, const char *path, uint64_t flags)
{
    struct open_how how = {.flags = flags | O_PATH | O_NOFOLLOW | O_CLOEXEC,
                           .resolve = RESOLVE_NO_SYMLINKS};
    return (int)syscall(SYS_openat2, directory, path, &how, sizeof(how));
}

int open_without_links(int directory, const char *path)
{
    return open_place(directory, path, 0);
}

int mount_new(const char *type, const char *const options[], uint64_t attributes)
{
    CLEANUP(fd_close) int context = (int)syscall(SYS_fsopen, type, FSOPEN_CLOEXEC);
    if (context < 0)
        return -1;
    for (; *options; options += 2) {
        const char *value = options[1][0] ? options[1] : NULL;
        if (syscall(SYS_fsconfig, context, value ? FSCONFIG_SET_STRING : FSCONFIG_SET_FLAG,
                    options[0], value, 0) < 0)
            return -1;
    }
    if (syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -1;
    return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, attributes | MOUNT_ATTR_NOSUID);
}

static int set_attributes(int mount, unsigned flags, uint64_t attributes)
{
    struct mount_attr change = {.attr_set = attributes};
    return (int)syscall(SYS_mount_setattr, mount, "", AT_EMPTY_PATH | flags, &change,
                        sizeof(change));
}

int mount_clone(int fd, uint64_t attributes)
{
    CLEANUP(fd_close)
    int mount = (int)syscall(SYS_open_tree, fd, "",
                             OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE);
    if (mount < 0 || set_attributes(mount, AT_RECURSIVE, attributes | MOUNT_ATTR_NOSUID) < 0)
        return -1;
    return TAKE_FD(mount);
}

int mount_attach(int mount, int target)
{
    return (int)syscall(SYS_move_mount, mount, "", target, "",
                        MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
}

int mount_seal(int mount)
{
    return set_attributes(mount, 0, MOUNT_ATTR_RDONLY);
}

static int set_number(int context, const char *name, int64_t number)
{
    CLEANUP(string_free) char *text = xasprintf("%jd", (intmax_t)number);
    return (int)syscall(SYS_fsconfig, context, FSCONFIG_SET_STRING, name, text, 0);
}

int mount_resize(int mount, int64_t bytes)
{
    CLEANUP(fd_close)
    int context = (int)syscall(SYS_fspick, mount, "", FSPICK_CLOEXEC | FSPICK_EMPTY_PATH);
    if (context < 0 || set_number(context, "size", bytes) < 0 ||
        set_number(context, "nr_inodes", FEWEST_FILES + bytes / BYTES_A_FILE) < 0)
        return -1;
    return (int)syscall(SYS_fsconfig, context, FSCONFIG_CMD_RECONFIGURE, NULL, NULL, 0);
}

bool mount_proc_may_be_writable(void)
{
    /* The kernel is asked, since the host's root may have any uid in a user namespace. */
    return geteuid() != 0 &&
           faccessat(AT_FDCWD, "/proc/sys/kernel/core_pattern", W_OK, AT_EACCESS) < 0 &&
           errno == EACCES;
}

bool fd_is_directory(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISDIR(status.st_mode);
}

bool fds_are_same_file(int one, int other)
{
    struct stat first;
    struct stat second;
    return fstat(one, &first) == 0 && fstat(other, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

char *file_identity(const struct stat *status)
{
    return xasprintf("%ju:%ju", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino);
}

/* Clears away what an earlier run left. Whatever could hold somebody's work is only renamed. */
static int displace(int parent, const char *name)
{
    struct stat status;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : -1;
    bool is_blank = S_ISLNK(status.st_mode) || (status.st_mode == S_IFREG && status.st_size == 0);
    if (unlinkat(parent, name, is_blank ? 0 : AT_REMOVEDIR) == 0)
        return 0;
    CLEANUP(string_free) char *displaced = xasprintf("%s.displaced-%ld", name, (long)time(NULL));
    return renameat(parent, name, parent, displaced);
}

static int create(int parent, const char *name, bool directory)
{
    return directory ? mkdirat(parent, name, 0755) : mknodat(parent, name, S_IFREG, 0);
}

/* Gives a directory or a file `name`. */
static int make_entry(int parent, const char *name, bool directory)
{
    if (create(parent, name, directory) == 0)
        return open_without_links(parent, name);
    struct stat status;
    CLEANUP(fd_close) int found = open_without_links(parent, name);
    if (found >= 0 && fstat(found, &status) == 0 && !S_ISLNK(status.st_mode) &&
        S_ISDIR(status.st_mode) == directory)
        return TAKE_FD(found);
    if ((found >= 0 && displace(parent, name) < 0) ||
        (create(parent, name, directory) < 0 && errno != EEXIST))
        return -1;
    return open_without_links(parent, name);
}

int mount_point_make(int root, const char *path, bool directory)
{
    if (path[1] == '\0')
        return open_without_links(root, ".");
    CLEANUP(string_free) char *above = path_parent(path);
    if (above[1] == '\0')
        return make_entry(root, path_name(path), directory);
    CLEANUP(fd_close) int parent = open_place(root, above + 1, O_DIRECTORY);
    if (parent < 0)
        parent = mount_point_make(root, above, true);
    return parent < 0 ? -1 : make_entry(parent, path_name(path), directory);
}

int mount_link_make(int root, const char *path, const char *text)
{
    CLEANUP(string_free) char *directory = path_parent(path);
    CLEANUP(fd_close) int parent = mount_point_make(root, directory, true);
    const char *name = path_name(path);
    char found[PATH_MAX] = {0};
    if (parent < 0)
        return -1;
    /* Another run of the worktree may be making the same link. */
    if (symlinkat(text, parent, name) == 0 ||
        (readlinkat(parent, name, found, sizeof(found) - 1) > 0 && strcmp(found, text) == 0))
        return 0;
    return displace(parent, name) < 0 || (symlinkat(text, parent, name) < 0 && errno != EEXIST) ? -1
                                                                                                : 0;
}
