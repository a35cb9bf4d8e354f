#include "executor/backends/scratch.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/file.h"
#include "executor/backends/namespaces.h"
#include "jail/shared/mount_api.h"

int64_t scratch_bytes(const struct manifest *manifest)
{
    int64_t machine_bytes = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    return manifest->memory_bytes ? MIN(manifest->memory_bytes, machine_bytes / 2)
                                  : machine_bytes / 4;
}

int64_t scratch_share(const struct manifest *manifest, const char *path)
{
    return scratch_bytes(manifest) / 4 * (strcmp(path, SCRATCH_SHARED_MEMORY) == 0 ? 1 : 3);
}

struct sandbox_view {
    const struct manifest *manifest;
    int root;
};

static bool resize(const struct sandbox_view *view, const char *path)
{
    CLEANUP(fd_close) int mount = open_without_links(view->root, path + 1);
    return mount >= 0 && mount_resize(mount, scratch_share(view->manifest, path)) == 0;
}

static bool resize_all(void *context)
{
    const struct sandbox_view *view = context;
    for (size_t i = 0; i < view->manifest->mount_count; i++) {
        const struct mount *mount = &view->manifest->mounts[i];
        if (mount->kind == MOUNT_SCRATCH && !manifest_is_covered(view->manifest, mount) &&
            !resize(view, mount->path))
            return false;
    }
    return resize(view, SCRATCH_SHARED_MEMORY);
}

int scratch_resize(const struct manifest *manifest, int root, int mounts, struct error *err)
{
    if (!namespaces_visit(mounts, resize_all, &(struct sandbox_view){manifest, root}))
        return error_errno(err, "cannot bound the sandbox's /tmp");
    return 0;
}
