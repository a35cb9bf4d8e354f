#include "executor/backends/mount_by_path.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "jail/shared/mount_api.h"

int mount_point_prepare(const char *directory, const char *place, const struct mount *mount,
                        struct error *err)
{
    struct stat status = {.st_mode = S_IFDIR};
    if (mount_is_bound(mount) && lstat(mount->source, &status) < 0)
        return 0;
    CLEANUP(string_free) char *path = path_join("/", path_below(place, mount->path));
    CLEANUP(fd_close) int root = open_without_links(AT_FDCWD, directory);
    bool is_link = mount->kind == MOUNT_LINK;
    CLEANUP(fd_close)
    int made = is_link ? -1 : mount_point_make(root, path, S_ISDIR(status.st_mode));
    if (is_link ? mount_link_make(root, path, mount->source) < 0 : made < 0)
        return error_errno(err, "cannot create %s", mount->path);
    return 0;
}

int mount_forgo_source(const struct manifest *manifest, const struct mount *mount,
                       struct error *err)
{
    bool is_cover = mount->kind == MOUNT_READ && mount_is_moved(mount) &&
                    !manifest_in_private_place(manifest, mount);
    return errno == ENOENT && !is_cover ? 0 : error_errno(err, "cannot open %s", mount->source);
}

int mount_forgo_link(const struct manifest *manifest, const struct mount *mount,
                     const char *backend, struct error *err)
{
    /* Its target has a mount of its own, so all that is at stake is the link's replacement. */
    const struct mount *outer = manifest_outer(manifest, mount);
    if (!outer || outer->kind != MOUNT_WRITE)
        return 0;
    return error_set(err, ERR_UNSUPPORTED,
                     "the backend \"%s\" cannot enforce the deny of write:%s, which is a symbolic "
                     "link; replace the link with a copy, or use --backend native",
                     backend, mount->path);
}
