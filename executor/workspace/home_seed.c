#include "executor/workspace/home_seed.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "jail/shared/mount_api.h"

/* Both sides are handled by descriptor: a running command may be changing either of them. */

static int enter_directory(int parent, const char *name)
{
    if (mkdirat(parent, name, 0700) < 0 && errno != EEXIST)
        return -1;
    return openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static bool is_up_to_date(int parent, const char *name, const struct stat *original)
{
    struct stat copy;
    if (fstatat(parent, name, &copy, AT_SYMLINK_NOFOLLOW) < 0 || copy.st_mode == S_IFREG)
        return false; /* missing, or only a mount point */
    return copy.st_mtim.tv_sec != original->st_mtim.tv_sec
               ? copy.st_mtim.tv_sec > original->st_mtim.tv_sec
               : copy.st_mtim.tv_nsec >= original->st_mtim.tv_nsec;
}

static int copy_file(const char *source, const struct stat *status, int parent, const char *name)
{
    CLEANUP(string_free) char *draft = xasprintf(".writ-seed-%d", getpid());
    CLEANUP(fd_close) int from = open(source, O_RDONLY | O_CLOEXEC);
    unlinkat(parent, draft, 0);
    CLEANUP(fd_close)
    int to = from < 0 ? -1
                      : openat(parent, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                               (status->st_mode & 0777) | 0600);
    ssize_t len = to < 0 ? -1 : 1;
    while (len > 0)
        len = sendfile(to, from, NULL, 1 << 30);
    if (len < 0 || futimens(to, (struct timespec[]){status->st_atim, status->st_mtim}) < 0)
        return -1;
    return renameat(parent, draft, parent, name);
}

/* `source` is an O_PATH descriptor. What may not be read, and what is no file, is left out. */
static int copy(int source, struct path_judge *judge, const char *path, int parent,
                const char *name)
{
    struct stat status;
    if (path_judge_decide(judge, ACTION_READ, path).effect != EFFECT_ALLOW)
        return 0;
    if (fstat(source, &status) < 0)
        return -1;
    CLEANUP(string_free) char *self = xasprintf("/proc/self/fd/%d", source);
    if (S_ISREG(status.st_mode))
        return is_up_to_date(parent, name, &status) ? 0 : copy_file(self, &status, parent, name);
    if (S_ISLNK(status.st_mode)) {
        char text[PATH_MAX] = {0};
        if (readlinkat(source, "", text, sizeof(text) - 1) < 0)
            return -1;
        return symlinkat(text, parent, name) < 0 && errno != EEXIST ? -1 : 0;
    }
    if (!S_ISDIR(status.st_mode))
        return 0;

    struct error ignored;
    CLEANUP(strings_done) struct strings names = {0};
    CLEANUP(fd_close) int directory = enter_directory(parent, name);
    if (directory < 0 || directory_list(self, &names, &ignored) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        CLEANUP(string_free) char *below = path_join(path, names.items[i]);
        CLEANUP(fd_close) int entry = open_without_links(source, names.items[i]);
        if (entry >= 0 && copy(entry, judge, below, directory, names.items[i]) < 0)
            return -1;
    }
    return 0;
}

static bool is_covered(const struct plan_setting *setting, const struct manifest *manifest,
                       const char *path)
{
    for (size_t i = manifest->mount_count; i-- > 0;) {
        const struct mount *mount = &manifest->mounts[i];
        const char *rest = path_below(mount->path, path);
        if (mount->kind != MOUNT_PIN && rest && rest[0])
            return strcmp(mount->source, setting->private_home) != 0;
    }
    return false;
}

/*
 * Under a directory of the host's, the copy goes on top and every cover stays: the copy may be gone
 * by then. In the private home itself, it shows once the original's mounts are dropped.
 */
static void show_copy(const struct plan_setting *setting, const char *relative,
                      struct manifest *manifest)
{
    CLEANUP(string_free) char *path = path_join(setting->bounds->home, relative);
    if (is_covered(setting, manifest, path)) {
        CLEANUP(string_free) char *source = path_join(setting->private_home, relative);
        manifest_add(manifest, MOUNT_WRITE, path, source);
        return;
    }
    size_t kept = 0;
    for (size_t i = 0; i < manifest->mount_count; i++) {
        struct mount mount = manifest->mounts[i];
        if (path_below(path, mount.path)) {
            free(mount.path);
            free(mount.source);
        } else {
            manifest->mounts[kept++] = mount;
        }
    }
    manifest->mount_count = kept;
}

static bool holds_repository(const struct plan_setting *setting, const char *path)
{
    return path_below(path, setting->bounds->root) || path_below(path, setting->bounds->repo);
}

int home_seed(const struct plan_setting *setting, const char *path, struct plan *plan,
              struct error *err)
{
    /* The caller may be in a sandbox, so a refusal tells neither what exists nor where it leads. */
    CLEANUP(string_free) char *real = realpath(path, NULL);
    real = real ? real : xstrdup(path);
    if (path_judge_decide(plan->judge, ACTION_READ, real).effect != EFFECT_ALLOW)
        return error_set(
            err, ERR_DENIED,
            "refused: --home-seed %s\n  the token may not read it; see: writ check read %s", path,
            path);

    const char *relative = path_below(setting->bounds->home, path);
    relative = relative && !path_below(setting->bounds->root, path) ? relative : path_name(path);
    CLEANUP(string_free) char *destination = path_join(setting->bounds->home, relative);
    if (!relative[0] || holds_repository(setting, path) || holds_repository(setting, destination))
        return error_set(
            err, ERR_USAGE,
            "--home-seed %s would cover the home or the repository; name something else", path);

    CLEANUP(fd_close) int source = open_without_links(AT_FDCWD, real);
    CLEANUP(fd_close) int parent = open_without_links(AT_FDCWD, setting->private_home);
    struct span rest = span_of(relative);
    for (struct span segment; span_next(&rest, '/', &segment) && rest.len > 0 && parent >= 0;) {
        CLEANUP(string_free) char *name = span_dup(segment);
        CLEANUP(fd_close) int above = parent;
        parent = enter_directory(above, name);
    }
    /* The `landlock` backend leaves a link to the original where the others would mount it. */
    char text[PATH_MAX] = {0};
    if (readlinkat(parent, path_name(relative), text, sizeof(text) - 1) > 0 &&
        strcmp(text, real) == 0)
        unlinkat(parent, path_name(relative), 0);
    if (source < 0 || parent < 0 ||
        copy(source, plan->judge, real, parent, path_name(relative)) < 0)
        return error_errno(err, "--home-seed: cannot copy %s", path);
    show_copy(setting, relative, &plan->manifest);
    return 0;
}
