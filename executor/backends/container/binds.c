#include "executor/backends/container/binds.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "executor/backends/container/engine.h"
#include "executor/backends/jail_program.h"
#include "executor/backends/mount_by_path.h"

#define INIT MANIFEST_RUNTIME "/init"

/* In the spool. Its mode is 0, so it cannot be opened. */
#define COVER "hidden"

struct planner {
    const struct manifest *manifest;
    const char *spool;
    bool has_image;
    struct binds *binds;
};

/* The engine brings /sys, and an image brings the rest. */
static bool is_replaced(const struct planner *planner, const struct mount *mount)
{
    const struct mount *outer = manifest_outer(planner->manifest, mount);
    if (outer && (mount->kind == MOUNT_HIDE || mount->kind == MOUNT_PIN))
        return is_replaced(planner, outer);
    if (path_below("/sys", mount->path))
        return true;
    for (const char *const *path = manifest_system_directories; *path && planner->has_image; path++)
        if (strcmp(*path, mount->path) == 0)
            return true;
    return false;
}

static void add_blank(const struct planner *planner, const char *path, bool directory)
{
    struct manifest *list = &planner->binds->list;
    CLEANUP(string_free)
    char *source = directory ? xasprintf("%s/%zu", planner->spool, list->mount_count)
                             : path_join(planner->spool, COVER);
    manifest_add(list, MOUNT_READ, path, source);
}

static int add_mount(const struct planner *planner, const struct mount *mount, struct error *err)
{
    const struct manifest *manifest = planner->manifest;
    struct manifest *list = &planner->binds->list;
    struct stat status;
    if (mount->kind == MOUNT_FRAME) {
        add_blank(planner, mount->path, true);
    } else if (mount->kind == MOUNT_SCRATCH || mount->kind == MOUNT_LINK) {
        manifest_add(list, mount->kind, mount->path, mount->source);
    } else if (lstat(mount->source, &status) < 0) {
        return mount_forgo_source(manifest, mount, err);
    } else if (S_ISLNK(status.st_mode)) {
        return mount_forgo_link(manifest, mount, "container", err);
    } else if (mount->kind == MOUNT_HIDE) {
        add_blank(planner, mount->path, S_ISDIR(status.st_mode));
    } else {
        manifest_add(list, mount->kind == MOUNT_PIN ? MOUNT_WRITE : mount->kind, mount->path,
                     mount->source);
    }
    return 0;
}

static bool shows(const struct manifest *manifest, const struct mount *mount)
{
    if (mount->kind != MOUNT_PIN)
        return !manifest_is_covered(manifest, mount);
    const struct mount *holder = manifest_find(manifest, manifest->mount_count, mount->path);
    return holder == manifest_outer(manifest, mount) && strcmp(holder->path, mount->path) != 0;
}

static int by_path(const void *one, const void *other)
{
    return strcmp(((const struct mount *)one)->path, ((const struct mount *)other)->path);
}

static void sort(struct manifest *list)
{
    qsort(list->mounts, list->mount_count, sizeof(*list->mounts), by_path);
}

/* Whoever reaches one of these can start a container that holds the whole host. */
static int hide_engine_sockets(const struct planner *planner, struct error *err)
{
    CLEANUP(strings_done) struct strings sockets = {0};
    engine_list_sockets(&sockets);
    strings_sort_unique(&sockets);
    const struct manifest *list = &planner->binds->list;
    for (size_t i = 0; i < sockets.count; i++) {
        const char *path = sockets.items[i];
        const struct mount *mount = manifest_find(list, list->mount_count, path);
        if (!mount || !mount_is_bound(mount) || mount_is_moved(mount))
            continue;
        if (strcmp(mount->path, path) == 0)
            return error_set(err, ERR_UNSUPPORTED,
                             "the backend \"container\" refuses write:%s, since it never mounts an "
                             "engine's socket",
                             path);
        add_blank(planner, path, false);
    }
    return 0;
}

static void add_jail(const struct planner *planner)
{
    struct binds *binds = planner->binds;
    CLEANUP(string_free) char *program = path_join(planner->spool, JAIL_PROGRAM_NAME);
    CLEANUP(string_free) char *socket = path_join(planner->spool, BINDS_SOCKET);
    manifest_add(&binds->list, MOUNT_READ, INIT "/" JAIL_PROGRAM_NAME, program);
    manifest_add(&binds->list, MOUNT_SHARED, INIT "/" BINDS_SOCKET, socket);
    STRINGS_ADD(&binds->init, INIT "/" JAIL_PROGRAM_NAME, "contained", INIT "/" BINDS_SOCKET);
}

static int require_plain_names(const struct manifest *list, struct error *err)
{
    for (size_t i = 0; i < list->mount_count; i++)
        if (engine_require_plain_name(list->mounts[i].path, err) < 0 ||
            engine_require_plain_name(list->mounts[i].source, err) < 0)
            return -1;
    return 0;
}

int binds_plan(const struct manifest *manifest, const char *spool, bool has_image,
               struct binds *out, struct error *err)
{
    CLEANUP(binds_done) struct binds binds = {.list.memory_bytes = manifest->memory_bytes};
    struct planner planner = {manifest, spool, has_image, &binds};
    for (size_t i = 0; i < manifest->mount_count; i++) {
        const struct mount *mount = &manifest->mounts[i];
        if (shows(manifest, mount) && !is_replaced(&planner, mount) &&
            add_mount(&planner, mount, err) < 0)
            return -1;
    }
    /* An engine's own is small, and under gVisor a lock in it does not wake other processes. */
    manifest_add(&binds.list, MOUNT_SCRATCH, "/dev/shm", NULL);
    add_jail(&planner);
    sort(&binds.list);
    if (hide_engine_sockets(&planner, err) < 0 || require_plain_names(&binds.list, err) < 0)
        return -1;
    sort(&binds.list);
    *out = binds;
    binds = (struct binds){0};
    return 0;
}

static int make_blank(const struct mount *mount, const char *spool, struct error *err)
{
    const char *name = mount->kind == MOUNT_READ ? path_below(spool, mount->source) : NULL;
    if (name &&
        (strcmp(name, COVER) == 0 ? mknod(mount->source, S_IFREG, 0) : mkdir(mount->source, 0755)) <
            0 &&
        errno != EEXIST)
        return error_errno(err, "cannot create %s", mount->source);
    return 0;
}

static int write_jail(const char *spool, struct error *err)
{
    CLEANUP(string_free) char *path = path_join(spool, JAIL_PROGRAM_NAME);
    CLEANUP(fd_close) int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0);
    if (file < 0 || fd_write_all(file, jail_program_bytes(), err) < 0 || fchmod(file, 0555) < 0)
        return error_errno(err, "cannot give the container its first process in %s", path);
    return 0;
}

int binds_furnish(const struct binds *binds, const char *spool, struct strings *followed,
                  struct error *err)
{
    const struct manifest *list = &binds->list;
    CLEANUP(string_free) char *root_path = path_join(spool, BINDS_ROOT);
    const struct mount root = {MOUNT_READ, "/", .source = root_path};
    if (make_blank(&root, spool, err) < 0 || write_jail(spool, err) < 0)
        return -1;
    for (const struct mount *mount = list->mounts; mount < list->mounts + list->mount_count;
         mount++) {
        const struct mount *outer = manifest_outer(list, mount);
        outer = outer ? outer : &root;
        if (make_blank(mount, spool, err) < 0)
            return -1;
        if (mount_is_bound(mount))
            strings_add(followed, mount->source);
        /* runc would give scratch the mode of a mount point that it finds. */
        if (!mount_is_bound(outer) || mount->kind == MOUNT_SCRATCH || mount->kind == MOUNT_DEVICE)
            continue;
        bool is_ours = path_below(spool, outer->source);
        bool is_private = mount_is_moved(outer) && outer->kind == MOUNT_WRITE;
        if ((is_ours || is_private) &&
            mount_point_prepare(outer->source, outer->path, mount, err) < 0)
            return -1;
        if (!is_ours && mount->kind != MOUNT_LINK)
            strings_adopt(followed, path_join(outer->source, path_below(outer->path, mount->path)));
    }
    return 0;
}

void binds_done(struct binds *binds)
{
    manifest_done(&binds->list);
    strings_done(&binds->init);
}
