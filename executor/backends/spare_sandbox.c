#include "executor/backends/spare_sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "executor/backends/jail_input.h"

struct spare_sandbox *spare_sandbox_start(const struct backend *backend, const int stdio[3])
{
    if (!backend->start_spare)
        return NULL;
    CLEANUP(spare_sandbox_free) struct spare_sandbox *spare = xcalloc(1, sizeof(*spare));
    *spare = (struct spare_sandbox){0, -1, open("/proc/self/mounts", O_RDONLY | O_CLOEXEC), {0}};
    struct error ignored;
    if (spare->host_mounts < 0)
        return NULL;
    spare->init = backend->start_spare(&spare->channel, &ignored);
    return spare->init > 0 && jail_send_fds(spare->channel, JAIL_STREAMS, stdio, 3) ? TAKE(spare)
                                                                                    : NULL;
}

void spare_sandbox_move_aside(const struct spare_sandbox *spare)
{
    cpu_set_t allowed;
    int ours = sched_getcpu();
    if (ours < 0 || sched_getaffinity(spare->init, sizeof(allowed), &allowed) < 0)
        return;
    cpu_set_t others = allowed;
    CPU_CLR((size_t)ours, &others);
    if (sched_setaffinity(spare->init, sizeof(others), &others) == 0)
        sched_setaffinity(spare->init, sizeof(allowed), &allowed);
}

void spare_sandbox_advance(struct spare_sandbox *spare, const struct manifest *manifest,
                           size_t count)
{
    struct error ignored;
    CLEANUP(jail_manifest_done) struct jail_manifest input = {0};
    jail_input_add_mounts(manifest, 0, count, &input);
    if (jail_input_send(spare->channel, NULL, JAIL_ADVANCE, &input, &ignored) < 0)
        return;
    for (size_t i = 0; i < count; i++)
        manifest_add_like(&spare->advanced, &manifest->mounts[i], manifest->mounts[i].path,
                          manifest->mounts[i].source);
}

static bool begins_with(const struct manifest *manifest, const struct manifest *start)
{
    if (manifest->mount_count < start->mount_count)
        return false;
    for (size_t i = 0; i < start->mount_count; i++) {
        const struct mount *one = &manifest->mounts[i];
        const struct mount *other = &start->mounts[i];
        if (one->kind != other->kind || one->guarded != other->guarded ||
            strcmp(one->path, other->path) != 0 || strcmp(one->source, other->source) != 0)
            return false;
    }
    return true;
}

bool spare_sandbox_brief(const struct spare_sandbox *spare, const struct sandbox_spec *spec)
{
    /* A jail that has something to say by now has failed. */
    struct pollfd changes[] = {{spare->host_mounts, POLLPRI, 0}, {spare->channel, POLLIN, 0}};
    const struct manifest *manifest = spec->manifest;
    if (!begins_with(manifest, &spare->advanced) || poll(changes, COUNT(changes), 0) != 0)
        return false;

    struct error ignored;
    CLEANUP(jail_manifest_done) struct jail_manifest input = jail_input_begin(spec);
    jail_input_add_mounts(manifest, spare->advanced.mount_count, manifest->mount_count, &input);
    jail_input_add_seals(manifest, &input);
    return jail_input_send(spare->channel, NULL, JAIL_MANIFEST, &input, &ignored) == 0;
}

void spare_sandbox_free(struct spare_sandbox **spare)
{
    if (!*spare)
        return;
    if ((*spare)->init > 0 && kill((*spare)->init, SIGKILL) == 0)
        while (waitpid((*spare)->init, NULL, 0) < 0 && errno == EINTR)
            continue;
    fd_close(&(*spare)->channel);
    fd_close(&(*spare)->host_mounts);
    manifest_done(&(*spare)->advanced);
    free(TAKE(*spare));
}
