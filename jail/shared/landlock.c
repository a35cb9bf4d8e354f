#include "jail/shared/landlock.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "jail/shared/mount_api.h"

/* Before ABI 2 no file can move between directories, which breaks most tools. */
#define OLDEST_ABI 2

const char landlock_remedy[] = "use Linux 5.19 or later, with `landlock` in the list of the "
                               "kernel's `lsm=` boot parameter";

static const uint64_t rights_for[] = {
    [LANDLOCK_LIST] = FS_READ_DIR,
    [LANDLOCK_READ] = FS_READ_DIR | FS_READ_FILE | FS_EXECUTE,
    [LANDLOCK_DEVICE] = FS_READ_FILE | FS_WRITE_FILE | FS_TRUNCATE | FS_IOCTL_DEV,
    [LANDLOCK_PROC] = FS_READ_DIR | FS_READ_FILE | FS_WRITE_FILE | FS_TRUNCATE,
    [LANDLOCK_WRITE] = FS_ALL & ~FS_RESOLVE_UNIX,
    [LANDLOCK_SHARE] = FS_ALL,
    [LANDLOCK_PRUNE] = FS_REMOVE_DIR | FS_REMOVE_FILE,
};

int landlock_probe(int *abi, struct error *err)
{
    *abi = landlock_abi();
    if (*abi >= OLDEST_ABI)
        return 0;
    return error_set(err, ERR_UNSUPPORTED, "Landlock is %s",
                     *abi > 0              ? "too old in this kernel"
                     : errno == EOPNOTSUPP ? "switched off in this kernel"
                                           : "not available here");
}

static int open_scoped(uint64_t scopes, int *rules, struct error *err)
{
    int abi = 0;
    if (landlock_probe(&abi, err) < 0)
        return error_set(err, ERR_UNSUPPORTED, "%s\n  %s", err->message, landlock_remedy);
    *rules = landlock_ruleset_new(scopes);
    return *rules < 0 ? error_errno(err, "cannot create a Landlock ruleset") : 0;
}

int landlock_open(int *rules, struct error *err)
{
    return open_scoped(SCOPE_SIGNAL, rules, err);
}

int landlock_open_on_host(int *rules, struct error *err)
{
    return open_scoped(SCOPE_SIGNAL | SCOPE_ABSTRACT_SOCKET, rules, err);
}

int landlock_allow(int rules, int fd, enum landlock_access access, struct error *err)
{
    if (landlock_ruleset_add(rules, fd, rights_for[access]) < 0)
        return error_errno(err, "cannot add a Landlock rule");
    return 0;
}

int landlock_allow_path(int rules, const char *path, enum landlock_access access, struct error *err)
{
    CLEANUP(fd_close) int fd = open_without_links(AT_FDCWD, path);
    if (fd < 0)
        return errno == ENOENT ? 0 : error_errno(err, "cannot open %s", path);
    return landlock_allow(rules, fd, access, err);
}

int landlock_allow_streams(int rules, struct error *err)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        int flags = fcntl(fd, F_GETFL);
        if (flags < 0)
            return error_errno(err, "cannot inspect descriptor %d", fd);
        if (isatty(fd))
            continue;

        int mode = flags & O_ACCMODE;
        uint64_t rights = (mode == O_WRONLY ? 0U : FS_READ_FILE) |
                          (mode == O_RDONLY ? 0U : FS_WRITE_FILE | FS_TRUNCATE);
        /* EBADFD is for pipes, sockets and memory files, which need no rule. */
        if (landlock_ruleset_add(rules, fd, rights) < 0 && errno != EBADFD)
            return error_errno(err, "cannot add a Landlock rule for descriptor %d", fd);
    }
    return 0;
}

int landlock_enforce(int rules, struct error *err)
{
    if (landlock_ruleset_enforce(rules) < 0)
        return error_errno(err, "cannot enforce Landlock");
    return 0;
}
