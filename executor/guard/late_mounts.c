#include "executor/guard/late_mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "executor/guard/calls/privilege.h"
#include "jail/shared/mount_api.h"

static int clone_at(int directory, const char *path, bool read_only)
{
    CLEANUP(fd_close) int source = open_without_links(directory, path);
    return source < 0 ? -1
                      : mount_clone(source, MOUNT_ATTR_NODEV | (read_only ? MOUNT_ATTR_RDONLY : 0));
}

/* A device cannot be opened through such a mount. */
static int make_cover(int root, int target)
{
    if (!fd_is_directory(target))
        return clone_at(root, "dev/null", true);
    return mount_new("tmpfs", (const char *[]){"mode", "755", NULL}, MOUNT_ATTR_RDONLY);
}

/* A mount can be copied only from a namespace of one's own, so the host's is copied first. */
static int clone_sources(const struct manifest *added, int *clones)
{
    bool has_copy = false;
    for (size_t i = 0; i < added->mount_count; i++) {
        const struct mount *mount = &added->mounts[i];
        clones[i] = -1;
        if (!mount_is_moved(mount))
            continue;
        if (!has_copy && (unshare(CLONE_NEWNS) < 0 ||
                          syscall(SYS_mount, NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0))
            return -1;
        has_copy = true;
        if ((clones[i] = clone_at(AT_FDCWD, mount->source, mount->kind == MOUNT_READ)) < 0)
            return -1;
    }
    return 0;
}

/* Gives 0 or an errno. */
static int mount_all(const struct call_context *call_context, const struct manifest *added)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});

    int root = call_context->view.root;
    int *clones = xcalloc(added->mount_count, sizeof(*clones));
    if (!privilege_take(call_context->mounts) || clone_sources(added, clones) < 0 ||
        setns(call_context->mounts, CLONE_NEWNS) < 0) {
        free(clones);
        return errno;
    }
    /* The host's own files are taken as the sandbox has them, with every cover that is on them. */
    for (size_t i = 0; i < added->mount_count; i++)
        if (mount_is_bound(&added->mounts[i]) && clones[i] < 0)
            clones[i] = clone_at(root, added->mounts[i].path + 1, false);

    int failure = 0;
    /* The user may have removed a file meanwhile, which must not cost the others their covers. */
    for (size_t i = 0; i < added->mount_count && (failure == 0 || failure == ENOENT); i++) {
        CLEANUP(fd_close) int target = open_without_links(root, added->mounts[i].path + 1);
        bool is_bound = mount_is_bound(&added->mounts[i]);
        CLEANUP(fd_close) int mount = is_bound ? clones[i] : make_cover(root, target);
        if ((is_bound ? mount >= 0 : target >= 0) && mount_attach(mount, target) < 0)
            failure = target < 0 ? ENOENT : errno;
    }
    free(clones);
    return failure;
}

int late_mounts_add(const struct call_context *call_context, const struct manifest *added)
{
    pid_t child = fork();
    if (child == 0)
        _exit(mount_all(call_context, added));
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return -1;
    errno = WIFEXITED(status) ? WEXITSTATUS(status) : EIO;
    return errno ? -1 : 0;
}
