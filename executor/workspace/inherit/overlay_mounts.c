#include "executor/workspace/inherit/overlay_mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "executor/backends/namespaces.h"
#include "executor/workspace/inherit/live_runs.h"
#include "jail/shared/mount_api.h"

#define MAX_LOWERS 2

struct overlay_mount *overlay_mounts_add(struct overlay_mounts *overlay_mounts, const char *path,
                                         const char *place, const char *upper)
{
    struct overlay_mount *overlay_mount = APPEND(overlay_mounts->items, overlay_mounts->count);
    *overlay_mount =
        (struct overlay_mount){xstrdup(path), xstrdup(place), xstrdup(upper), .mount = -1};
    return overlay_mount;
}

bool overlay_mounts_any_mounted(const struct overlay_mounts *overlay_mounts)
{
    for (size_t i = 0; i < overlay_mounts->count; i++)
        if (overlay_mounts->items[i].mount >= 0)
            return true;
    return false;
}

struct attachment {
    const struct overlay_mounts *overlay_mounts;
    int root;
};

/* Another run may have removed a folder meanwhile. */
static bool attach_all(void *context)
{
    const struct attachment *attachment = context;
    const struct overlay_mounts *overlay_mounts = attachment->overlay_mounts;
    for (const struct overlay_mount *overlay_mount = overlay_mounts->items;
         overlay_mount < overlay_mounts->items + overlay_mounts->count; overlay_mount++) {
        CLEANUP(fd_close)
        int target = open_without_links(attachment->root, overlay_mount->path + 1);
        if (overlay_mount->mount >= 0 && fd_is_directory(target) &&
            mount_attach(overlay_mount->mount, target) < 0 && errno != ENOENT)
            return false;
    }
    return true;
}

int overlay_mounts_attach(const struct overlay_mounts *overlay_mounts, int root, int mounts,
                          struct error *err)
{
    if (!namespaces_visit(mounts, attach_all, &(struct attachment){overlay_mounts, root}))
        return error_errno(err, "cannot mount the worktree's dependencies");
    return 0;
}

/*
 * A `volatile` overlay leaves a mark that stops the next mount, in a directory that nobody may
 * open. That would stop the user's `rm -r` too.
 */
static void remove_mark(const struct overlay_mount *overlay_mount)
{
    struct error the_mount_fails;
    CLEANUP(string_free) char *closed = path_join(overlay_mount->place, "work/work");
    CLEANUP(string_free) char *mark = path_join(closed, "incompat");
    if (chmod(closed, 0700) == 0)
        (void)!tree_remove(mark, &the_mount_fails);
}

void overlay_mounts_tidy(struct overlay_mounts *overlay_mounts)
{
    for (struct overlay_mount *overlay_mount = overlay_mounts->items;
         overlay_mount < overlay_mounts->items + overlay_mounts->count; overlay_mount++) {
        if (overlay_mount->is_marked)
            remove_mark(overlay_mount);
        overlay_mount->is_marked = false;
    }
}

void overlay_mounts_done(struct overlay_mounts *overlay_mounts)
{
    overlay_mounts_tidy(overlay_mounts);
    for (struct overlay_mount *overlay_mount = overlay_mounts->items;
         overlay_mount < overlay_mounts->items + overlay_mounts->count; overlay_mount++) {
        free(overlay_mount->path);
        free(overlay_mount->place);
        free(overlay_mount->upper);
        strings_done(&overlay_mount->lowers);
        fd_close(&overlay_mount->mount);
    }
    free(overlay_mounts->items);
    *overlay_mounts = (struct overlay_mounts){0};
}

/*
 * By descriptor, since a path may have the options' separators in it. Without `volatile`, each
 * run would end by writing out the whole file system.
 */
static int make_overlay(struct overlay_mount *overlay_mount, int place)
{
    char names[MAX_LOWERS + 2][FD_PATH_BYTES];
    CLEANUP(fd_close) int upper = open_without_links(AT_FDCWD, overlay_mount->upper);
    CLEANUP(fd_close) int work = mount_point_make(place, "/work", true);
    CLEANUP(fd_close) int top = open_without_links(AT_FDCWD, overlay_mount->lowers.items[0]);
    CLEANUP(fd_close)
    int bottom = overlay_mount->lowers.count > 1
                     ? open_without_links(AT_FDCWD, overlay_mount->lowers.items[1])
                     : -1;
    /* The kernel would go on without attributes, and then fail to replace a directory. */
    if (!fd_is_directory(upper) || !fd_is_directory(top) ||
        setxattr(overlay_mount->place, "user.writ", "", 0, 0) < 0)
        return -1;

    CLEANUP(string_free)
    char *lowers = fd_is_directory(bottom)
                       ? xconcat(fd_path(top, names[0]), ":", fd_path(bottom, names[1]))
                       : xstrdup(fd_path(top, names[0]));
    const char *options[] = {"lowerdir",  lowers,
                             "upperdir",  fd_path(upper, names[2]),
                             "workdir",   fd_path(work, names[3]),
                             "userxattr", "",
                             "volatile",  "",
                             NULL};
    remove_mark(overlay_mount);
    overlay_mount->is_marked = true;
    return mount_new("overlay", options, MOUNT_ATTR_NODEV);
}

static int clone_overlay(struct overlay_mount *overlay_mount)
{
    struct statx status;
    CLEANUP(fd_close) int place = open_without_links(AT_FDCWD, overlay_mount->place);
    CLEANUP(fd_close) int view = mount_point_make(place, "/view", true);
    uint64_t attributes = MOUNT_ATTR_NODEV | (overlay_mount->read_only ? MOUNT_ATTR_RDONLY : 0);
    if (statx(view, "", AT_EMPTY_PATH, STATX_TYPE, &status) < 0)
        return -1;
    if (status.stx_attributes & STATX_ATTR_MOUNT_ROOT)
        return mount_clone(view, attributes);
    CLEANUP(fd_close) int made = make_overlay(overlay_mount, place);
    return made < 0 || mount_attach(made, view) < 0 ? -1 : mount_clone(made, attributes);
}

struct mounting {
    struct overlay_mounts *overlay_mounts;
    int holder;
};

static bool mount_all(void *context)
{
    struct mounting *mounting = context;
    struct overlay_mounts *overlay_mounts = mounting->overlay_mounts;
    if (mounting->holder < 0 &&
        (mounting->holder = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC)) < 0)
        return false;
    for (struct overlay_mount *overlay_mount = overlay_mounts->items;
         overlay_mount < overlay_mounts->items + overlay_mounts->count; overlay_mount++) {
        struct stat status = {0};
        overlay_mount->mount = clone_overlay(overlay_mount);
        fstat(overlay_mount->mount, &status);
        overlay_mount->device = status.st_dev;
    }
    return true;
}

int overlay_namespace_mount(int live_runs, int *holder, struct overlay_mounts *overlay_mounts,
                            struct error *err)
{
    if (live_runs_borrow(live_runs, holder, err) < 0)
        return -1;
    /* The caller makes up for each overlay mount that gets no mount. */
    struct mounting mounting = {overlay_mounts, *holder};
    (void)!namespaces_visit(*holder < 0 ? NAMESPACES_NEW_MOUNTS : *holder, mount_all, &mounting);
    *holder = mounting.holder;
    return *holder < 0 ? 0 : live_runs_share(live_runs, *holder, err);
}
