#include "executor/workspace/private_home.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "jail/shared/mount_api.h"

/* The mount points, relative to the home and NUL-terminated. Live runs share a lock on it. */
#define RECORD "run-mount-points"
#define RECORD_MAX_BYTES (64 << 20)

#define MOVED_HOME MANIFEST_RUNTIME "/home"

/* Removes an empty directory, a link, or an empty file that nobody may open; then empty parents. */
static void remove_mount_point(const char *private_home, const char *relative)
{
    CLEANUP(string_free) char *path = path_join(private_home, relative);
    CLEANUP(string_free) char *directory = path_parent(path);
    CLEANUP(fd_close) int parent = open_without_links(AT_FDCWD, directory);
    struct stat status;
    if (fstatat(parent, path_name(path), &status, AT_SYMLINK_NOFOLLOW) < 0)
        return;
    bool ours = S_ISDIR(status.st_mode) || S_ISLNK(status.st_mode) ||
                (status.st_mode == S_IFREG && status.st_size == 0);
    if (ours &&
        unlinkat(parent, path_name(path), S_ISDIR(status.st_mode) ? AT_REMOVEDIR : 0) == 0 &&
        strchr(relative, '/')) {
        CLEANUP(string_free) char *above = path_parent(relative);
        remove_mount_point(private_home, above);
    }
}

/* Those that lie in the private home itself, and not in something mounted in it. */
static void list_mount_points(const char *home, const struct manifest *manifest,
                              struct strings *out)
{
    const char *outer = NULL;
    for (size_t i = 0; i < manifest->mount_count; i++) {
        const struct mount *mount = &manifest->mounts[i];
        const char *relative = path_below(home, mount->path);
        if (!relative || !relative[0] || mount->kind == MOUNT_PIN ||
            (outer && path_below(outer, mount->path)))
            continue;
        outer = mount->path;
        strings_add(out, relative);
    }
    strings_sort_unique(out);
}

int private_home_enter(const struct plan_setting *setting, const char *state,
                       const struct manifest *manifest, int *lock, struct error *err)
{
    CLEANUP(string_free) char *path = path_join(state, RECORD);
    *lock = open(path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    bool alone = *lock >= 0 && flock(*lock, LOCK_EX | LOCK_NB) == 0;
    if (*lock < 0 || (!alone && flock(*lock, LOCK_SH) < 0))
        return error_errno(err, "cannot lock %s", path);
    CLEANUP(buf_done) struct buf record = {0};
    if (fd_read_all(*lock, RECORD_MAX_BYTES, &record, err) < 0)
        return error_wrap(err, "%s", path);

    CLEANUP(strings_done) struct strings needed = {0};
    CLEANUP(buf_done) struct buf ours = {0};
    list_mount_points(setting->bounds->home, manifest, &needed);
    for (size_t i = 0; i < needed.count; i++)
        buf_add(&ours, needed.items[i], strlen(needed.items[i]) + 1);

    bool same = record.len == ours.len && memcmp(buf_text(&record), buf_text(&ours), ours.len) == 0;
    if (!same && alone) {
        struct span rest = buf_span(&record);
        for (struct span entry; span_next(&rest, '\0', &entry);)
            remove_mount_point(setting->private_home, entry.data);
        if (ftruncate(*lock, 0) < 0)
            return error_errno(err, "cannot write %s", path);
    }
    if (!same && fd_write_all(*lock, buf_span(&ours), err) < 0)
        return error_wrap(err, "%s", path);
    return flock(*lock, LOCK_SH) < 0 ? error_errno(err, "cannot lock %s", path) : 0;
}

/* Whether the mount puts a file of the user's where the private home has only a mount point. */
static bool shows_file(const struct plan_setting *setting, const struct manifest *manifest,
                       const struct mount *mount)
{
    const char *name = path_below(setting->bounds->home, mount->path);
    if (!name || strchr(name, '/') || (mount->kind != MOUNT_READ && mount->kind != MOUNT_WRITE))
        return false;
    struct stat status;
    CLEANUP(string_free) char *own = path_join(setting->private_home, name);
    return (lstat(own, &status) < 0 || status.st_mode == S_IFREG) &&
           lstat(mount->source, &status) == 0 && S_ISREG(status.st_mode) &&
           manifest_find(manifest, manifest->mount_count, mount->path) == mount;
}

void private_home_move(const struct plan_setting *setting, struct manifest *manifest)
{
    size_t count = manifest->mount_count;
    manifest_add(manifest, MOUNT_WRITE, MOVED_HOME, setting->private_home);
    manifest_set_variable(manifest, "HOME", MOVED_HOME);
    /* Or git would find a ~/.gitconfig that it cannot open. */
    for (size_t i = 0; i < count; i++) {
        const struct mount mount = manifest->mounts[i];
        CLEANUP(string_free) char *path = path_join(MOVED_HOME, path_name(mount.path));
        if (shows_file(setting, manifest, &manifest->mounts[i]))
            manifest_add(manifest, MOUNT_READ, path, mount.source);
    }
}
