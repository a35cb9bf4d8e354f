#include "executor/backends/jail_input.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/file.h"
#include "executor/backends/scratch.h"

/* What bwrap and the engines mount by themselves. */
static const struct step own_mounts[] = {
    {STEP_ALLOW, LANDLOCK_LIST, .path = "/"},
    {STEP_ALLOW, LANDLOCK_PROC, .path = "/proc"},
    {STEP_ALLOW, LANDLOCK_DEVICE, .path = "/dev"},
    {STEP_ALLOW, LANDLOCK_WRITE, .path = "/dev/shm"},
};

static const enum step_kind step_for[] = {
    [MOUNT_HIDE] = STEP_HIDE,   [MOUNT_READ] = STEP_BIND,   [MOUNT_WRITE] = STEP_BIND,
    [MOUNT_SHARED] = STEP_BIND, [MOUNT_FRAME] = STEP_FRAME, [MOUNT_SCRATCH] = STEP_SCRATCH,
    [MOUNT_LINK] = STEP_LINK,   [MOUNT_PIN] = STEP_PIN,     [MOUNT_DEVICE] = STEP_DEVICE,
};

enum landlock_access landlock_access_for(enum mount_kind kind)
{
    switch (kind) {
    case MOUNT_READ:
        return LANDLOCK_READ;
    case MOUNT_WRITE:
    case MOUNT_SCRATCH:
        return LANDLOCK_WRITE;
    case MOUNT_SHARED:
        return LANDLOCK_SHARE;
    case MOUNT_DEVICE:
        return LANDLOCK_DEVICE;
    default:
        return LANDLOCK_LIST;
    }
}

enum landlock_access landlock_access_in(const struct mount *mount)
{
    enum landlock_access access = landlock_access_for(mount->kind);
    return mount->guarded && access != LANDLOCK_LIST ? LANDLOCK_READ : access;
}

struct jail_manifest jail_input_begin(const struct sandbox_spec *spec)
{
    const struct manifest *manifest = spec->manifest;
    const struct limits *limits = &manifest->limits;
    struct jail_manifest out = {
        .directory = xstrdup_optional(manifest->directory),
        .limits = {limits->memory_bytes, limits->pids, limits->cpu_millis},
        .scratch_bytes = scratch_bytes(manifest),
        .term = spec->term,
        .unix_sockets = manifest->unix_sockets,
        .trap_required = manifest->trap_required,
        .pauses = spec->on_pause != NULL,
    };
    strings_add_all(&out.command, spec->command);
    strings_add_all(&out.environment, &manifest->environment);
    strings_add_all(&out.cgroups, &manifest->cgroups);
    buf_add(&out.trap_filter, manifest->trap_filter.data, manifest->trap_filter.len);
    for (size_t i = 0; i < manifest->mount_count; i++)
        out.landlock_required |= manifest->mounts[i].guarded;

    return out;
}

void jail_input_add_mounts(const struct manifest *manifest, size_t first, size_t end,
                           struct jail_manifest *out)
{
    for (size_t i = first; i < end; i++) {
        const struct mount *mount = &manifest->mounts[i];
        bool may_create = mount->kind != MOUNT_HIDE && mount->kind != MOUNT_PIN &&
                          manifest_in_private_place(manifest, mount);
        /* Elsewhere the link is the host's own, and shows by itself. */
        if (mount->kind == MOUNT_LINK && !may_create)
            continue;
        jail_manifest_add(out, (struct step){step_for[mount->kind], landlock_access_in(mount),
                                             mount->kind == MOUNT_READ, may_create, mount->path,
                                             mount->source});
    }
}

void jail_input_add_seals(const struct manifest *manifest, struct jail_manifest *out)
{
    for (size_t i = 0; i < manifest->mount_count; i++) {
        const struct mount *mount = &manifest->mounts[i];
        if ((mount->kind == MOUNT_FRAME || mount->kind == MOUNT_HIDE) &&
            !manifest_is_covered(manifest, mount))
            jail_manifest_add(out, (struct step){STEP_SEAL, .path = mount->path});
    }
}

void jail_input_add_rules(const struct manifest *manifest, const struct strings *files,
                          struct jail_manifest *out)
{
    for (size_t i = 0; i < COUNT(own_mounts); i++)
        jail_manifest_add(out, own_mounts[i]);
    for (size_t i = 0; i < manifest->mount_count; i++) {
        const struct mount *mount = &manifest->mounts[i];
        bool starts_empty = mount->kind == MOUNT_FRAME || mount->kind == MOUNT_SCRATCH;
        if (mount->kind == MOUNT_LINK || mount->kind == MOUNT_PIN || mount->kind == MOUNT_DEVICE ||
            manifest_is_covered(manifest, mount) || (files && !files->items[i][0] && !starts_empty))
            continue;
        if (files)
            jail_manifest_add(
                out, (struct step){mount_is_bound(mount) ? STEP_EXPECT_FILE : STEP_EXPECT_COVER,
                                   .read_only = mount->kind == MOUNT_READ, .path = mount->path,
                                   .source = files->items[i]});
        if (mount->kind != MOUNT_HIDE)
            jail_manifest_add(
                out, (struct step){STEP_ALLOW, landlock_access_in(mount), .path = mount->path});
    }
}

int jail_input_send(int channel, const int stdio[3], enum jail_message_type type,
                    const struct jail_manifest *manifest, struct error *err)
{
    CLEANUP(fd_close) int file = jail_manifest_seal(manifest, err);
    if (file < 0)
        return -1;
    bool sent = (!stdio || jail_send_fds(channel, JAIL_STREAMS, stdio, 3)) &&
                jail_send_fds(channel, type, &file, 1);
    if (!sent && errno != EPIPE && errno != ECONNRESET)
        return error_errno(err, "cannot send the jail its manifest");
    return 0;
}

pid_t jail_input_hand_over(pid_t child, int channel, const int stdio[3],
                           const struct jail_manifest *manifest, struct error *err)
{
    if (jail_input_send(channel, stdio, JAIL_MANIFEST, manifest, err) == 0)
        return child;
    shutdown(channel, SHUT_WR);
    while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
    return -1;
}
