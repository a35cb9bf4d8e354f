#include "executor/backends/bubblewrap/arguments.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "executor/backends/mount_by_path.h"
#include "jail/shared/mount_api.h"

/* Pins are stacked here and then covered, as jail/mounts.c explains. */
#define PINS "/dev/shm"

const struct mount *bubblewrap_private_outer(const struct manifest *manifest,
                                             const struct mount *mount)
{
    const struct mount *outer = manifest_outer(manifest, mount);
    bool remapped = outer && outer->kind != MOUNT_LINK && strcmp(outer->path, outer->source) != 0;
    return remapped && mount->kind != MOUNT_PIN && mount->kind != MOUNT_HIDE ? outer : NULL;
}

static void add_frame(const struct manifest *manifest, const struct mount *mount,
                      struct strings *out, struct strings *seals)
{
    STRINGS_ADD(out, "--tmpfs", mount->path);
    if (!manifest_is_covered(manifest, mount))
        STRINGS_ADD(seals, "--remount-ro", mount->path);
}

/* For the kinds that stand for something on the host. Sets *file if it adds a mount. */
static int add_host_mount(const struct manifest *manifest, const struct mount *mount,
                          struct strings *out, struct strings *seals, char **file,
                          struct error *err)
{
    /* Nothing inside could tell what such a mount had shown, or where it had landed. */
    if (mount->kind != MOUNT_HIDE && mount->kind != MOUNT_PIN &&
        manifest_is_covered(manifest, mount))
        return 0;
    struct stat status;
    CLEANUP(fd_close) int source = open_without_links(AT_FDCWD, mount->source);
    if (source < 0 || fstat(source, &status) < 0)
        return mount_forgo_source(manifest, mount, err);
    if (S_ISLNK(status.st_mode))
        return mount_forgo_link(manifest, mount, "bubblewrap", err);

    *file = file_identity(&status);
    if (mount->kind == MOUNT_HIDE && S_ISDIR(status.st_mode))
        add_frame(manifest, mount, out, seals);
    else if (mount->kind == MOUNT_HIDE) /* a device cannot be opened through such a mount */
        STRINGS_ADD(out, "--ro-bind", "/dev/null", mount->path);
    else if (mount->kind == MOUNT_PIN)
        STRINGS_ADD(out, "--ro-bind", mount->source, PINS);
    else
        STRINGS_ADD(out, mount->kind == MOUNT_READ ? "--ro-bind" : "--bind", mount->source,
                    mount->path);
    return 0;
}

int bubblewrap_arguments(const struct manifest *manifest, struct strings *out,
                         struct strings *files, struct error *err)
{
    STRINGS_ADD(out, "--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc",
                "--as-pid-1", "--die-with-parent", "--cap-drop", "ALL", "--chdir", "/", "--dev",
                "/dev");
    CLEANUP(strings_done) struct strings seals = {0};
    for (size_t i = 0; i < manifest->mount_count; i++) {
        const struct mount *mount = &manifest->mounts[i];
        CLEANUP(string_free) char *file = NULL;
        if (mount->kind == MOUNT_FRAME) {
            add_frame(manifest, mount, out, &seals);
        } else if (mount->kind == MOUNT_SCRATCH) {
            STRINGS_ADD(out, "--perms", "1777", "--tmpfs", mount->path);
        } else if (mount->kind == MOUNT_DEVICE) {
            STRINGS_ADD(out, "--dev-bind-try", mount->path, mount->path);
        } else if (mount->kind == MOUNT_LINK) {
            if (manifest_in_private_place(manifest, mount) &&
                !bubblewrap_private_outer(manifest, mount))
                STRINGS_ADD(out, "--symlink", mount->source, mount->path);
        } else if (add_host_mount(manifest, mount, out, &seals, &file, err) < 0) {
            return -1;
        }
        strings_add(files, file ? file : "");
    }
    STRINGS_ADD(out, "--perms", "1777", "--tmpfs", PINS, "--proc", "/proc");
    strings_add_all(out, &seals);
    if (!mount_proc_may_be_writable())
        STRINGS_ADD(out, "--remount-ro", "/proc");
    STRINGS_ADD(out, "--remount-ro", "/dev", "--remount-ro", "/");
    return 0;
}
