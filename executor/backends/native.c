/* The `native` backend: namespaces, then Landlock and seccomp. No root and no helper program. */
#include "base/file.h"
#include "base/system/unix_socket.h"
#include "executor/backends/jail_input.h"
#include "executor/backends/jail_program.h"
#include "executor/backends/namespaces.h"
#include "executor/backends/obstacles.h"
#include "executor/guard/calls/trap.h"

static void become_jail(const struct namespaces_child *child)
{
    jail_program_become(child->program, child->mode, child->channel, -1);
}

static pid_t start_jail(int network, int *channel, struct error *err)
{
    CLEANUP(fd_close) int program = jail_program_open(err);
    CLEANUP(fd_close) int far_end = -1;
    if (program < 0 || unix_socket_pair(channel, &far_end, err) < 0)
        return -1;
    struct namespaces_child child = {become_jail, far_end, program,
                                     network < 0 ? "native" : "joined"};
    return namespaces_spawn(network, &child, err);
}

static pid_t start(const struct sandbox_spec *spec, int *channel, struct error *err)
{
    pid_t pid = start_jail(spec->network, channel, err);
    if (pid < 0)
        return -1;
    CLEANUP(jail_manifest_done) struct jail_manifest input = jail_input_begin(spec);
    jail_input_add_mounts(spec->manifest, 0, spec->manifest->mount_count, &input);
    jail_input_add_seals(spec->manifest, &input);
    return jail_input_hand_over(pid, *channel, spec->stdio, &input, err);
}

static pid_t start_spare(int *channel, struct error *err)
{
    return start_jail(-1, channel, err);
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
    return !obstacles_exist() && landlock_probe(&abi, &ignored) == 0;
}

static bool can_guard(void)
{
    return trap_can_guard(true);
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
    .can_guard = can_guard,
};
