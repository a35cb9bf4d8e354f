/* The `native` backend: namespaces, then Landlock and seccomp. No root and no helper program. */
#include "executor/sandbox/contained.h"
#include "executor/sandbox/init.h"
#include "executor/sandbox/landlock.h"
#include "executor/sandbox/mounts.h"
#include "executor/sandbox/namespaces.h"

static int prepare(const struct manifest *manifest, int *rules, int *network, struct error *err)
{
    if (landlock_open(rules, err) < 0 || contained_begin(network, err) < 0)
        return -1;
    if (mounts_build(manifest, *rules, err) < 0)
        return -1;
    return landlock_allow_streams(*rules, err);
}

static pid_t start(const struct sandbox_spec *spec, int channel, struct error *err)
{
    pid_t pid = namespaces_fork(spec->network, err);
    if (pid == 0)
        init_main(spec, &(struct init_steps){prepare, contained_confine, contained_signal_all},
                  channel);
    return pid;
}

static int explain(const struct manifest *manifest, struct buf *out, struct error *err)
{
    int abi = 0;
    if (landlock_probe(&abi, err) < 0)
        return -1;
    buf_printf(
        out,
        "New user, mount, pid, network and IPC namespaces, with those %zu mounts as they stand,\n"
        "and a private /proc and /dev. Landlock (ABI %d) repeats the mounts' limits.\n"
        "The command has no capability, and a seccomp filter.\n",
        manifest->mount_count, abi);
    return 0;
}

static bool looks_usable(void)
{
    int abi = 0;
    struct error ignored;
    return !namespaces_in_doubt() && landlock_probe(&abi, &ignored) == 0;
}

const struct backend backend_native = {
    .name = "native",
    .isolates = true,
    .has_egress = true,
    .preference = PREFER_IF_ALLOWED,
    .start = start,
    .explain = explain,
    .looks_usable = looks_usable,
};
