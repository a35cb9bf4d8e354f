/* The `native` backend: namespaces, then Landlock and seccomp. No root and no helper program. */
#include "executor/backends/cgroup.h"
#include "executor/backends/contained.h"
#include "executor/backends/init.h"
#include "executor/backends/landlock.h"
#include "executor/backends/mounts.h"
#include "executor/backends/namespaces.h"
#include "executor/backends/seccomp.h"
#include "executor/backends/spare.h"

static const struct init_steps steps = {.confine = contained_confine_rest,
                                        .signal_all = contained_signal_all};

/* Does first what needs no manifest. A spare has no `spec`, and then waits for one. */
static _Noreturn void become_init(const struct sandbox_spec *spec, const int stdio[3], int channel)
{
    init_begin(stdio, channel);
    int rules = -1;
    int network = -1;
    struct mounts mounts;
    struct error err;
    if (landlock_open(&rules, &err) < 0 || contained_begin(&network, &err) < 0 ||
        mounts_begin(&mounts, rules, &err) < 0 || seccomp_begin(&err) < 0)
        init_fail(&err);

    struct manifest manifest = {0};
    struct strings command = {0};
    struct sandbox_spec briefed = {.manifest = &manifest, .command = &command};
    while (!spec) {
        if (spare_await(INIT_CHANNEL_FD, &manifest, &command, &briefed.term, &err) < 0 ||
            (command.count == 0 && mounts_add(&mounts, &manifest, &err) < 0))
            init_fail(&err);
        spec = command.count > 0 ? &briefed : NULL;
    }

    if (cgroups_join(&spec->manifest->cgroups, &err) < 0 ||
        mounts_finish(&mounts, spec->manifest, &err) < 0 || landlock_allow_streams(rules, &err) < 0)
        init_fail(&err);
    init_run(spec, &steps, rules, network);
}

static pid_t start(const struct sandbox_spec *spec, int channel, struct error *err)
{
    pid_t pid = namespaces_fork(spec->network, err);
    if (pid == 0)
        become_init(spec, spec->stdio, channel);
    return pid;
}

static pid_t start_spare(const int stdio[3], int channel)
{
    pid_t pid = namespaces_fork_ahead(channel);
    if (pid == 0)
        become_init(NULL, stdio, channel);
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
    .start_spare = start_spare,
    .explain = explain,
    .looks_usable = looks_usable,
};
