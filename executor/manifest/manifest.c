#include "executor/manifest/manifest.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/path.h"

const char *const manifest_system_directories[] = {
    "/usr",   "/etc",    "/bin",
    "/sbin",  "/lib",    "/lib32",
    "/lib64", "/libx32", "/sys/devices/system/cpu",
    NULL,
};

void manifest_add(struct manifest *manifest, enum mount_kind kind, const char *path,
                  const char *source)
{
    *APPEND(manifest->mounts, manifest->mount_count) =
        (struct mount){kind, xstrdup(path), xstrdup(source ? source : path), .guarded = false};
}

void manifest_add_like(struct manifest *manifest, const struct mount *model, const char *path,
                       const char *source)
{
    bool guarded = model->guarded;
    manifest_add(manifest, model->kind, path, source);
    manifest->mounts[manifest->mount_count - 1].guarded = guarded;
}

void manifest_set_variable(struct manifest *manifest, const char *name, const char *value)
{
    struct strings *environment = &manifest->environment;
    char *entry = xasprintf("%s=%s", name, value);
    for (size_t i = 0; i < environment->count; i++) {
        if (strncmp(environment->items[i], entry, strlen(name) + 1) == 0) {
            free(environment->items[i]);
            environment->items[i] = entry;
            return;
        }
    }
    strings_adopt(environment, entry);
}

bool manifest_copy_link(struct manifest *manifest, const char *path)
{
    char text[PATH_MAX];
    ssize_t len = readlink(path, text, sizeof(text) - 1);
    if (len < 0)
        return false;
    text[len] = '\0';
    manifest_add(manifest, MOUNT_LINK, path, text);
    return true;
}

bool manifest_is_system(const char *path)
{
    for (const char *const *top = manifest_system_directories; *top; top++)
        if (path_below(*top, path))
            return true;
    return false;
}

void manifest_add_system(struct manifest *manifest)
{
    for (const char *const *path = manifest_system_directories; *path; path++)
        if (!manifest_copy_link(manifest, *path))
            manifest_add(manifest, MOUNT_READ, *path, NULL);
    manifest_add(manifest, MOUNT_SCRATCH, "/tmp", NULL);
}

const struct mount *manifest_find(const struct manifest *manifest, size_t count, const char *path)
{
    for (size_t i = count; i-- > 0;)
        if (manifest->mounts[i].kind != MOUNT_PIN && path_below(manifest->mounts[i].path, path))
            return &manifest->mounts[i];
    return NULL;
}

bool manifest_has_mount_below(const struct manifest *manifest, const char *path)
{
    for (size_t i = 0; i < manifest->mount_count; i++)
        if (path_below(path, manifest->mounts[i].path))
            return true;
    return false;
}

const struct mount *manifest_outer(const struct manifest *manifest, const struct mount *mount)
{
    return manifest_find(manifest, (size_t)(mount - manifest->mounts), mount->path);
}

bool mount_is_bound(const struct mount *mount)
{
    return mount->kind == MOUNT_READ || mount->kind == MOUNT_WRITE || mount->kind == MOUNT_SHARED;
}

bool mount_is_moved(const struct mount *mount)
{
    return mount_is_bound(mount) && strcmp(mount->path, mount->source) != 0;
}

bool manifest_in_private_place(const struct manifest *manifest, const struct mount *mount)
{
    const struct mount *outer = manifest_outer(manifest, mount);
    return !outer || outer->kind == MOUNT_FRAME || outer->kind == MOUNT_SCRATCH ||
           outer->kind == MOUNT_HIDE || strcmp(outer->path, outer->source) != 0;
}

bool manifest_is_covered(const struct manifest *manifest, const struct mount *mount)
{
    return manifest_find(manifest, manifest->mount_count, mount->path) != mount;
}

void manifest_done(struct manifest *manifest)
{
    for (size_t i = 0; i < manifest->mount_count; i++) {
        free(manifest->mounts[i].path);
        free(manifest->mounts[i].source);
    }
    free(manifest->mounts);
    free(manifest->directory);
    strings_done(&manifest->environment);
    strings_done(&manifest->cgroups);
    strings_done(&manifest->signposts);
    free(manifest->spool);
    free(manifest->egress_right);
    buf_done(&manifest->trap_filter);
    *manifest = (struct manifest){0};
}
