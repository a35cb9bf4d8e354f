/*
 * The jail builds one sandbox, and is then its first process. `writ` holds a copy, and runs it as
 *
 *   writ-jail MODE [SOCKET]
 *
 * It speaks shared/message.h on JAIL_CHANNEL_FD or, in a container, on a connection to SOCKET.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/system/unix_socket.h"
#include "jail/command.h"
#include "jail/init.h"
#include "jail/session.h"
#include "jail/shared/process.h"
#include "jail/variables.h"

/* Leaves only the channel open above the streams, and the warden's where the mode has one. */
static int take_channel(const char *mode, const char *socket, struct error *err)
{
    int channel = socket ? unix_socket_connect(socket, err) : JAIL_CHANNEL_FD;
    if (channel < 0)
        return error_set(err, ERR_SYSTEM, "%s; gVisor needs --host-uds=open", err->message);
    if (dup2(channel, JAIL_CHANNEL_FD) < 0 || fcntl(JAIL_CHANNEL_FD, F_SETFD, FD_CLOEXEC) < 0)
        return error_errno(err, "the jail has no channel");
    closefrom(strcmp(mode, "landlock") == 0 ? JAIL_WARDEN_FD + 1 : JAIL_CHANNEL_FD + 1);
    return 0;
}

static int detach(struct error *err)
{
    sigset_t all;
    sigfillset(&all);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_SETMASK, &all, NULL);
    if ((getsid(0) != getpid() && setsid() < 0) || prctl(PR_SET_PDEATHSIG, SIGTERM) < 0)
        return error_errno(err, "cannot start the sandbox's first process");
    prctl(PR_SET_NAME, "sandbox-init");
    process_yield_memory();
    return 0;
}

static int receive_streams(struct error *err)
{
    CLEANUP(jail_message_done) struct jail_message streams = {0};
    if (jail_expect(JAIL_CHANNEL_FD, JAIL_STREAMS, &streams, err) < 0)
        return -1;
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (dup2(streams.fds[fd], fd) < 0)
            return error_errno(err, "cannot pass on descriptor %d", fd);
    return 0;
}

/* Carries out the steps of each manifest that comes, until the one with the command. */
static int receive_manifests(struct jail *jail, struct error *err)
{
    for (bool is_last = false; !is_last;) {
        CLEANUP(jail_message_done) struct jail_message message = {0};
        if (jail_receive(JAIL_CHANNEL_FD, &message, err) < 0)
            return -1;
        is_last = message.type == JAIL_MANIFEST;
        if (!is_last && message.type != JAIL_ADVANCE)
            return jail_unexpected(&message, err);

        struct jail_manifest *manifest = &jail->manifest;
        jail_manifest_done(manifest);
        if (jail_manifest_read(message.fds[0], !jail->has_own_kernel, manifest, err) < 0 ||
            process_join_cgroups(&manifest->cgroups, err) < 0)
            return -1;
        for (size_t i = 0; i < manifest->step_count; i++)
            if (jail->mode->apply(jail, &manifest->steps[i], err) < 0)
                return -1;
    }
    return 0;
}

static int pause_for_starter(const struct jail *jail, struct error *err)
{
    CLEANUP(jail_message_done) struct jail_message answer = {0};
    int fds[] = {jail->root, jail->mount_namespace, jail->network};
    jail_send_fds(JAIL_CHANNEL_FD, JAIL_PAUSED, fds, COUNT(fds));
    return jail_expect(JAIL_CHANNEL_FD, JAIL_RESUME, &answer, err);
}

static int build(struct jail *jail, struct error *err)
{
    const struct jail_mode *mode = jail->mode;
    struct jail_manifest *manifest = &jail->manifest;
    if (detach(err) < 0 || mode->begin(jail, err) < 0 || receive_streams(err) < 0 ||
        receive_manifests(jail, err) < 0)
        return -1;
    if (manifest->command.count == 0 && jail->has_own_kernel)
        return error_set(err, ERR_UNSUPPORTED, "a runtime such as gVisor cannot hold a session");
    if (manifest->landlock_required && jail->rules < 0)
        return error_set(err, ERR_UNSUPPORTED,
                         "the file guard needs Landlock, which this sandbox lacks\n  %s",
                         landlock_remedy);
    if (manifest->has_image)
        variables_add_image(&manifest->environment);
    if ((mode->finish && mode->finish(jail, err) < 0) ||
        (manifest->pauses && pause_for_starter(jail, err) < 0))
        return -1;
    return jail->rules < 0 ? 0 : landlock_allow_streams(jail->rules, err);
}

static int open_terminal(struct jail *jail, struct error *err)
{
    CLEANUP(fd_close) int master = -1;
    if (process_open_terminal(&master, &jail->terminal, err) < 0)
        return -1;
    if (master >= 0)
        jail_send_fds(JAIL_CHANNEL_FD, JAIL_TERMINAL, &master, 1);
    return 0;
}

static int start(struct jail *jail, struct init *init, struct error *err)
{
    if (jail->manifest.command.count == 0)
        return session_start(jail, &init->command, &init->launcher, err);
    return open_terminal(jail, err) < 0 ? -1 : command_start(jail, &init->command, err);
}

int main(int argc, char **argv)
{
    struct jail jail = JAIL_INIT;
    jail.mode = argc == 2 || argc == 3 ? mode_named(argv[1]) : NULL;
    struct error err;
    if (!jail.mode || take_channel(argv[1], argv[2], &err) < 0) {
        fprintf(stderr, "%s\n", jail.mode ? err.message : "the jail is for Writ's own use");
        return 1;
    }
    struct init init;
    if (build(&jail, &err) < 0 || init_begin(&jail, &init, &err) < 0 ||
        start(&jail, &init, &err) < 0) {
        jail_send_failure(JAIL_CHANNEL_FD, jail.stage, &err);
        return 1;
    }
    init_tell_started(&jail);
    init_watch(&init);
    init_end_tree(&init);
    fd_close(&jail.terminal);
    struct jail_message ended = init_describe_end(&init);
    jail_send(JAIL_CHANNEL_FD, &ended);
    return 0;
}
