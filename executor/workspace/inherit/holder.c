#include "executor/workspace/inherit/holder.h"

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
#include "executor/workspace/inherit/roll.h"
#include "jail/shared/mount_api.h"

#define MAX_LOWERS 2

struct graft *grafts_add(struct grafts *grafts, const char *path, const char *place,
                         const char *upper)
{
    struct graft *graft = APPEND(grafts->items, grafts->count);
    *graft = (struct graft){xstrdup(path), xstrdup(place), xstrdup(upper), .mount = -1};
    return graft;
}

bool grafts_any_mounted(const struct grafts *grafts)
{
    for (size_t i = 0; i < grafts->count; i++)
        if (grafts->items[i].mount >= 0)
            return true;
    return false;
}

struct attachment {
    const struct grafts *grafts;
    int root;
};

/* Another run may have removed a folder meanwhile. */
static bool attach_all(void *context)
{
    const struct attachment *attachment = context;
    const struct grafts *grafts = attachment->grafts;
    for (const struct graft *graft = grafts->items; graft < grafts->items + grafts->count;
         graft++) {
        CLEANUP(fd_close) int target = open_without_links(attachment->root, graft->path + 1);
        if (graft->mount >= 0 && fd_is_directory(target) &&
            mount_attach(graft->mount, target) < 0 && errno != ENOENT)
            return false;
    }
    return true;
}

int grafts_attach(const struct grafts *grafts, int root, int mounts, struct error *err)
{
    if (!namespaces_visit(mounts, attach_all, &(struct attachment){grafts, root}))
        return error_errno(err, "cannot mount the worktree's dependencies");
    return 0;
}

/*
 * A `volatile` overlay leaves a mark that stops the next mount, in a directory that nobody may
 * open. That would stop the user's `rm -r` too.
 */
static void remove_mark(const struct graft *graft)
{
    struct error the_mount_fails;
    CLEANUP(string_free) char *closed = path_join(graft->place, "work/work");
    CLEANUP(string_free) char *mark = path_join(closed, "incompat");
    if (chmod(closed, 0700) == 0)
        (void)!tree_remove(mark, &the_mount_fails);
}

void grafts_tidy(struct grafts *grafts)
{
    for (struct graft *graft = grafts->items; graft < grafts->items + grafts->count; graft++) {
        if (graft->is_marked)
            remove_mark(graft);
        graft->is_marked = false;
    }
}

void grafts_done(struct grafts *grafts)
{
    grafts_tidy(grafts);
    for (struct graft *graft = grafts->items; graft < grafts->items + grafts->count; graft++) {
        free(graft->path);
        free(graft->place);
        free(graft->upper);
        strings_done(&graft->lowers);
        fd_close(&graft->mount);
    }
    free(grafts->items);
    *grafts = (struct grafts){0};
}

/*
 * By descriptor, since a path may have the options' separators in it. Without `volatile`, each
 * run would end by writing out the whole file system.
 */
static int make_overlay(struct graft *graft, int place)
{
    char names[MAX_LOWERS + 2][FD_PATH_BYTES];
    CLEANUP(fd_close) int upper = open_without_links(AT_FDCWD, graft->upper);
    CLEANUP(fd_close) int work = mount_point_make(place, "/work", true);
    CLEANUP(fd_close) int top = open_without_links(AT_FDCWD, graft->lowers.items[0]);
    CLEANUP(fd_close)
    int bottom =
        graft->lowers.count > 1 ? open_without_links(AT_FDCWD, graft->lowers.items[1]) : -1;
    /* The kernel would go on without attributes, and then fail to replace a directory. */
    if (!fd_is_directory(upper) || !fd_is_directory(top) ||
        setxattr(graft->place, "user.writ", "", 0, 0) < 0)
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
    remove_mark(graft);
    graft->is_marked = true;
    return mount_new("overlay", options, MOUNT_ATTR_NODEV);
}

static int clone_overlay(struct graft *graft)
{
    struct statx status;
    CLEANUP(fd_close) int place = open_without_links(AT_FDCWD, graft->place);
    CLEANUP(fd_close) int view = mount_point_make(place, "/view", true);
    uint64_t attributes = MOUNT_ATTR_NODEV | (graft->read_only ? MOUNT_ATTR_RDONLY : 0);
    if (statx(view, "", AT_EMPTY_PATH, STATX_TYPE, &status) < 0)
        return -1;
    if (status.stx_attributes & STATX_ATTR_MOUNT_ROOT)
        return mount_clone(view, attributes);
    CLEANUP(fd_close) int made = make_overlay(graft, place);
    return made < 0 || mount_attach(made, view) < 0 ? -1 : mount_clone(made, attributes);
}

struct mounting {
    struct grafts *grafts;
    int holder;
};

static bool mount_all(void *context)
{
    struct mounting *mounting = context;
    struct grafts *grafts = mounting->grafts;
    if (mounting->holder < 0 &&
        (mounting->holder = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC)) < 0)
        return false;
    for (struct graft *graft = grafts->items; graft < grafts->items + grafts->count; graft++) {
        struct stat status = {0};
        graft->mount = clone_overlay(graft);
        fstat(graft->mount, &status);
        graft->device = status.st_dev;
    }
    return true;
}

int holder_mount(int roll, int *holder, struct grafts *grafts, struct error *err)
{
    if (roll_borrow(roll, holder, err) < 0)
        return -1;
    /* The caller makes up for each graft that gets no mount. */
    struct mounting mounting = {grafts, *holder};
    (void)!namespaces_visit(*holder < 0 ? NAMESPACES_NEW_MOUNTS : *holder, mount_all, &mounting);
    *holder = mounting.holder;
    return *holder < 0 ? 0 : roll_share(roll, *holder, err);
}
