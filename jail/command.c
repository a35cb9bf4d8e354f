#include "jail/command.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "jail/rlimits.h"
#include "jail/shared/process.h"

/* execvp needs more for each word, if it has to hand a script to the shell. */
#define STACK_BYTES 65536

/* Our copy of the listener is closed at once, so that a held call fails if its receiver dies. */
static int set_trap_and_report(struct jail *jail, struct error *err)
{
    struct span filter = buf_span(&jail->manifest.trap_filter);
    CLEANUP(fd_close) int trap = filter.len > 0 ? process_set_trap(filter, err) : -1;
    if (trap < 0 && jail->manifest.trap_required) {
        jail->stage = JAIL_STAGE_TRAP;
        return filter.len > 0 ? -1 : error_set(err, ERR_INTERNAL, "the manifest has no filter");
    }
    /* The file system is of use only with a listener, and whoever holds it keeps it mounted. */
    int fds[] = {
        [JAIL_BUILT_TRAP] = trap,
        [JAIL_BUILT_ROOT] = trap < 0 ? -1 : jail->root,
        [JAIL_BUILT_MOUNTS] = trap < 0 ? -1 : jail->mount_namespace,
        [JAIL_BUILT_NETWORK] = jail->has_own_kernel ? -1 : jail->network,
    };
    int channel = jail->warden >= 0 ? jail->warden : JAIL_CHANNEL_FD;
    if (!jail_send_fds(channel, JAIL_BUILT, fds, COUNT(fds)))
        return error_errno(err, "cannot hand over the sandbox");
    return 0;
}

int command_confine(struct jail *jail, struct error *err)
{
    if ((jail->mode->confine && jail->mode->confine(jail, err) < 0) ||
        rlimits_impose(&jail->manifest.limits, err) < 0)
        return -1;
    return set_trap_and_report(jail, err);
}

/* Returns only on failure. */
static int become_command(struct jail *jail, struct error *err)
{
    const struct jail_manifest *manifest = &jail->manifest;
    if (setpgid(0, 0) < 0 || (jail->terminal >= 0 && tcsetpgrp(jail->terminal, getpid()) < 0))
        return error_errno(err, "cannot give the command a process group");
    if (!jail->in_session && command_confine(jail, err) < 0)
        return -1;
    const char *directory = manifest->directory ? manifest->directory : "/";
    if (chdir(directory) < 0)
        return error_errno(err, "cannot enter %s in the sandbox", directory);

    sigset_t none;
    sigemptyset(&none);
    signal(SIGPIPE, SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);

    char *no_variables[] = {NULL};
    environ = manifest->environment.count ? manifest->environment.items : no_variables;
    const char *program = manifest->command.items[0];
    execvp(program, manifest->command.items);
    if (errno == ENOENT || errno == ENOTDIR)
        return error_set(err, ERR_NOT_FOUND, "%s: command not found", program);
    error_format_errno(err, "cannot execute %s", program);
    err->code = ERR_DENIED;
    return -1;
}

struct exec_attempt {
    struct jail *jail;
    struct error *err;
    bool failed;
};

static int try_command(void *argument)
{
    struct exec_attempt *attempt = argument;
    attempt->failed = become_command(attempt->jail, attempt->err) < 0;
    return 1;
}

int command_start(struct jail *jail, pid_t *out, struct error *err)
{
    /*
     * Until its exec the child runs in our memory, while we wait. That spares a copy which the exec
     * would throw away, and lets it leave the reason for a failure in *err.
     */
    struct exec_attempt attempt = {jail, err, false};
    size_t stack_bytes = STACK_BYTES + 2 * sizeof(char *) * jail->manifest.command.count;
    CLEANUP(string_free) char *stack = xmalloc(stack_bytes);
    pid_t pid =
        clone(try_command, stack + stack_bytes,
              CLONE_VM | CLONE_VFORK | SIGCHLD | (jail->in_session ? CLONE_FS : 0), &attempt);
    if (pid < 0)
        return error_errno(err, "cannot start a process");
    if (attempt.failed)
        return -1;
    *out = pid;
    return 0;
}
