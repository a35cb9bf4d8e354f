#include "jail/mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "jail/shared/landlock.h"
#include "jail/shared/mount_api.h"

/* The file that covers hidden ones. Its mode is 0, so it cannot be opened. */
#define COVER "dev/.hidden"

/* The C library's header for this clashes with the kernel's. */
#define UNMOUNT_DETACH 2

static const char *const devices[] = {"/dev/null",   "/dev/zero",    "/dev/full",
                                      "/dev/random", "/dev/urandom", "/dev/tty"};

static const struct {
    const char *path;
    const char *text;
} device_links[] = {
    {"dev/fd", "/proc/self/fd"},       {"dev/stdin", "/proc/self/fd/0"},
    {"dev/stdout", "/proc/self/fd/1"}, {"dev/stderr", "/proc/self/fd/2"},
    {"dev/ptmx", "pts/ptmx"},
};

/*
 * Opens a place inside a directory of the host's. A live run can rename the private home's
 * directories above it, and a cover that followed the name alone would then land elsewhere.
 */
static int open_host_place(const struct mounts *mounts, const char *path)
{
    struct stat ours;
    struct stat hosts;
    CLEANUP(fd_close) int target = open_without_links(mounts->root, path + 1);
    CLEANUP(fd_close) int original = open_without_links(AT_FDCWD, path);
    if (original < 0 || fstat(original, &hosts) < 0)
        return -1;
    if (fstat(target, &ours) == 0 && ours.st_dev == hosts.st_dev && ours.st_ino == hosts.st_ino)
        return TAKE_FD(target);
    errno = ESTALE;
    return -1;
}

static int attach(const struct mounts *mounts, int detached, const char *path, bool may_create)
{
    if (detached < 0)
        return -1;
    bool directory = fd_is_directory(detached);
    CLEANUP(fd_close)
    int target =
        may_create ? open_without_links(mounts->root, path + 1) : open_host_place(mounts, path);
    if (may_create && (target < 0 || fd_is_directory(target) != directory)) {
        fd_close(&target);
        target = mount_point_make(mounts->root, path, directory);
    }
    return target < 0 ? -1 : mount_attach(detached, target);
}

static int new_tmpfs(const char *mode)
{
    return mount_new("tmpfs", (const char *[]){"mode", mode, NULL}, MOUNT_ATTR_NODEV);
}

static int new_scratch(struct mounts *mounts)
{
    CLEANUP(string_free) char *name = xasprintf("%u", mounts->scratch_count++);
    if (mkdirat(mounts->scratch, name, 0) < 0 || fchmodat(mounts->scratch, name, 01777, 0) < 0)
        return -1;
    CLEANUP(fd_close) int directory = open_without_links(mounts->scratch, name);
    return mount_clone(directory, MOUNT_ATTR_NODEV);
}

/* Attaches `detached`, takes it over, and lets Landlock agree. */
static int place(const struct mounts *mounts, int detached, const char *path, bool may_create,
                 enum landlock_access access, struct error *err)
{
    CLEANUP(fd_close) int mount = detached;
    if (attach(mounts, mount, path, may_create) < 0)
        return error_errno(err, "cannot mount %s", path);
    return landlock_allow(mounts->rules, mount, access, err);
}

static int bind_source(const struct mounts *mounts, const struct step *step, struct error *err)
{
    CLEANUP(fd_close) int source = open_without_links(AT_FDCWD, step->source);
    bool is_cover = step->read_only && !step->may_create && strcmp(step->path, step->source) != 0;
    if (source < 0)
        return errno == ENOENT && !is_cover ? 0 : error_errno(err, "cannot open %s", step->source);

    /*
     * A directory is a mount point wherever it appears, and a mount point cannot be renamed. Each
     * pin is stacked out of sight and covered by the next, so it splits no tree in two.
     */
    uint64_t attributes = MOUNT_ATTR_NODEV;
    if (step->kind == STEP_PIN) {
        CLEANUP(fd_close) int pin = mount_clone(source, attributes | MOUNT_ATTR_RDONLY);
        if (pin < 0 || mount_attach(pin, mounts->pins) < 0)
            return error_errno(err, "cannot pin %s", step->path);
        return 0;
    }

    attributes |= step->read_only ? MOUNT_ATTR_RDONLY : 0;
    return place(mounts, mount_clone(source, attributes), step->path, step->may_create,
                 step->access, err);
}

static int hide(const struct mounts *mounts, const char *path, struct error *err)
{
    CLEANUP(fd_close) int target = open_host_place(mounts, path);
    if (target < 0)
        return errno == ENOENT ? 0 : error_errno(err, "cannot hide %s", path);
    CLEANUP(fd_close) int file = open_without_links(mounts->root, COVER);
    CLEANUP(fd_close)
    int cover = fd_is_directory(target) ? new_tmpfs("755") : mount_clone(file, MOUNT_ATTR_RDONLY);
    if (cover < 0 || mount_attach(cover, target) < 0)
        return error_errno(err, "cannot hide %s", path);
    return 0;
}

static int make_link(const struct mounts *mounts, const struct step *step, struct error *err)
{
    if (mount_link_make(mounts->root, step->path, step->source) < 0)
        return error_errno(err, "cannot create the link %s", step->path);
    return 0;
}

/* Frames stay writable until the mount points in them are made. */
static int seal(const struct mounts *mounts, const char *path, struct error *err)
{
    CLEANUP(fd_close) int frame = open_without_links(mounts->root, path + 1);
    if (frame < 0 ? errno != ENOENT : mount_seal(frame) < 0)
        return error_errno(err, "cannot make %s read-only", path);
    return 0;
}

/* Read-only keeps its mode and its times, and does not hold back its use. */
static int bind_device(const struct mounts *mounts, const char *path, struct error *err)
{
    CLEANUP(fd_close) int device = open_without_links(AT_FDCWD, path);
    if (device < 0)
        return 0;
    return place(mounts, mount_clone(device, MOUNT_ATTR_RDONLY), path, true, LANDLOCK_DEVICE, err);
}

static int add_proc_and_devices(const struct mounts *mounts, struct error *err)
{
    uint64_t read_only = mount_proc_may_be_writable() ? 0 : MOUNT_ATTR_RDONLY;
    int proc =
        mount_new("proc", (const char *[]){NULL}, read_only | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC);
    if (place(mounts, proc, "/proc", true, LANDLOCK_PROC, err) < 0)
        return -1;

    for (size_t i = 0; i < COUNT(devices); i++)
        if (bind_device(mounts, devices[i], err) < 0)
            return -1;
    for (size_t i = 0; i < COUNT(device_links); i++)
        if (symlinkat(device_links[i].text, mounts->root, device_links[i].path) < 0)
            return error_errno(err, "cannot create /%s", device_links[i].path);

    int terminals = mount_new("devpts", (const char *[]){"mode", "620", "ptmxmode", "666", NULL},
                              MOUNT_ATTR_NOEXEC);
    return place(mounts, terminals, "/dev/pts", true, LANDLOCK_DEVICE, err);
}

int mounts_begin(struct mounts *mounts, int rules, struct error *err)
{
    CLEANUP(fd_close) int host = open_without_links(AT_FDCWD, "/");
    int root = host < 0 ? -1 : new_tmpfs("755");
    *mounts = (struct mounts){.rules = rules, .root = root};
    if (root < 0 || syscall(SYS_mount, NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
        mount_attach(root, host) < 0)
        return error_errno(err, "cannot mount in a user namespace");
    mounts->pins = mount_point_make(root, "/dev/shm", true);
    /* Only what is attached can be cloned, so it lies out of sight with the pins. */
    mounts->scratch = new_tmpfs("755");
    if (mounts->pins < 0 || mounts->scratch < 0 ||
        mount_attach(mounts->scratch, mounts->pins) < 0 || mknodat(root, COVER, S_IFREG, 0) < 0)
        return error_errno(err, "cannot create /dev");
    if (add_proc_and_devices(mounts, err) < 0)
        return -1;
    return landlock_allow(rules, root, LANDLOCK_LIST, err);
}

int mounts_apply(struct mounts *mounts, const struct step *step, struct error *err)
{
    switch (step->kind) {
    case STEP_BIND:
    case STEP_PIN:
        return bind_source(mounts, step, err);
    case STEP_DEVICE:
        return bind_device(mounts, step->path, err);
    case STEP_FRAME:
    case STEP_SCRATCH:
        return place(mounts, step->kind == STEP_FRAME ? new_tmpfs("755") : new_scratch(mounts),
                     step->path, step->may_create, step->access, err);
    case STEP_HIDE:
        return hide(mounts, step->path, err);
    case STEP_LINK:
        return make_link(mounts, step, err);
    case STEP_SEAL:
        return seal(mounts, step->path, err);
    default:
        return error_set(err, ERR_INTERNAL, "the step for %s is not a mount", step->path);
    }
}

int mounts_finish(struct mounts *mounts, int64_t scratch_bytes, struct error *err)
{
    /* This one covers the pins. */
    fd_close(&mounts->pins);
    if (place(mounts, new_scratch(mounts), "/dev/shm", true, LANDLOCK_WRITE, err) < 0)
        return -1;
    CLEANUP(fd_close) int scratch = TAKE_FD(mounts->scratch);
    if (mount_resize(scratch, scratch_bytes) < 0)
        return error_errno(err, "cannot bound the sandbox's /tmp");

    CLEANUP(fd_close) int root = TAKE_FD(mounts->root);
    if (mount_seal(root) < 0 || fchdir(root) < 0 || syscall(SYS_pivot_root, ".", ".") < 0 ||
        syscall(SYS_umount2, ".", UNMOUNT_DETACH) < 0 || chdir("/") < 0)
        return error_errno(err, "cannot enter the sandbox's file system");
    return 0;
}
