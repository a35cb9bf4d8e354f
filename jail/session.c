#include "jail/session.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/system/unix_socket.h"
#include "jail/command.h"
#include "jail/descendants.h"
#include "jail/init.h"
#include "jail/shared/process.h"
#include "jail/variables.h"

/* For the caller to read the last of a command's output from its terminal. */
#define LAST_READ_MS 2000

static const struct jail_mode monitor_mode = {"session", .signal_all = descendants_signal};

static int receive_streams(struct jail *jail, int *master, struct error *err)
{
    CLEANUP(jail_message_done) struct jail_message streams = {0};
    if (jail_expect(JAIL_CHANNEL_FD, JAIL_STREAMS, &streams, err) < 0)
        return -1;
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        if (streams.fds[fd] < 0 && *master < 0 &&
            process_make_terminal(master, &jail->terminal, err) < 0)
            return -1;
        if (dup2(streams.fds[fd] < 0 ? jail->terminal : streams.fds[fd], fd) < 0)
            return error_errno(err, "cannot pass on descriptor %d", fd);
    }
    if (*master >= 0)
        jail_send_fds(JAIL_CHANNEL_FD, JAIL_TERMINAL, master, 1);
    return 0;
}

static int receive_command(struct jail *jail, const struct strings *variables, struct error *err)
{
    struct jail_manifest *manifest = &jail->manifest;
    CLEANUP(jail_message_done) struct jail_message message = {0};
    if (jail_expect(JAIL_CHANNEL_FD, JAIL_MANIFEST, &message, err) < 0 ||
        jail_manifest_read(message.fds[0], true, manifest, err) < 0)
        return -1;
    if (manifest->command.count == 0)
        return error_set(err, ERR_INTERNAL, "the jail's manifest has no command");
    CLEANUP(strings_done) struct strings changes = manifest->environment;
    manifest->environment = (struct strings){0};
    variables_change(variables, &changes, &manifest->environment);
    return 0;
}

/* A server that was left behind would fail at its next line of output, were its terminal gone. */
static void keep_terminal(int master)
{
    if (master < 0 || fork() != 0)
        return;
    fds_close_except(&master, 1);
    char bytes[4096];
    if (poll(&(struct pollfd){master, 0, 0}, 1, LAST_READ_MS) == 0)
        while (poll(&(struct pollfd){master, POLLIN, 0}, 1, -1) > 0 &&
               read(master, bytes, sizeof(bytes)) > 0)
            continue;
    _exit(0);
}

static void follow_command(struct init *init, int master)
{
    struct jail *jail = init->jail;
    init_tell_started(jail);
    init_watch(init);
    bool stays = init->exited && !init->is_childless && !init->overdue;
    if (!stays)
        init_end_tree(init);
    fd_close(&jail->terminal);

    struct jail_message ended = init_describe_end(init);
    ended.end.left_processes = stays;
    if (!getcwd(ended.end.directory, sizeof(ended.end.directory)))
        ended.end.directory[0] = '\0';
    jail_send(JAIL_CHANNEL_FD, &ended);
    if (!stays)
        return;

    keep_terminal(master);
    /* A timeout is for the command alone. The session's init keeps the token's. */
    jail->manifest.term.end_ms = INT64_MAX;
    init->command = 0;
    init_watch(init);
    init_end_tree(init);
    ended = init_describe_end(init);
    jail_send(JAIL_CHANNEL_FD, &ended);
}

static int monitor(int channel, const struct strings *variables, struct error *err)
{
    struct jail jail = JAIL_INIT;
    jail.mode = &monitor_mode;
    jail.in_session = true;
    if (dup3(channel, JAIL_CHANNEL_FD, O_CLOEXEC) < 0)
        _exit(1);
    closefrom(JAIL_CHANNEL_FD + 1);
    prctl(PR_SET_NAME, "session-command");
    signal(SIGCHLD, SIG_DFL);
    /* The file guard must be able to read our calls. */
    if (setsid() < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 || prctl(PR_SET_DUMPABLE, 1) < 0)
        return error_errno(err, "cannot start a process");

    struct init init;
    CLEANUP(fd_close) int master = -1;
    if (receive_streams(&jail, &master, err) < 0 || receive_command(&jail, variables, err) < 0 ||
        init_begin(&jail, &init, err) < 0 || command_start(&jail, &init.command, err) < 0)
        return -1;
    follow_command(&init, master);
    return 0;
}

static bool enter(const struct strings *variables)
{
    struct error err;
    CLEANUP(jail_message_done) struct jail_message message = {0};
    if (jail_expect(JAIL_CHANNEL_FD, JAIL_ENTER, &message, &err) < 0)
        return false;
    pid_t pid = fork();
    if (pid == 0 && monitor(message.fds[0], variables, &err) < 0)
        jail_send_failure(JAIL_CHANNEL_FD, JAIL_STAGE_OTHER, &err);
    if (pid == 0)
        _exit(0);
    if (pid < 0) {
        error_format_errno(&err, "cannot start a process in the session");
        jail_send_failure(message.fds[0], JAIL_STAGE_OTHER, &err);
    }
    return true;
}

/* Its signals stay blocked, as init's are. */
static int become_launcher(struct jail *jail, int channel, struct error *err)
{
    prctl(PR_SET_NAME, "session");
    if (setpgid(0, 0) < 0)
        return error_errno(err, "cannot start a process");
    if (command_confine(jail, err) < 0)
        return -1;
    if (dup3(channel, JAIL_CHANNEL_FD, O_CLOEXEC) < 0)
        return error_errno(err, "the session has no channel");
    closefrom(JAIL_CHANNEL_FD + 1);
    signal(SIGCHLD, SIG_IGN);
    jail_send_fds(JAIL_CHANNEL_FD, JAIL_READY, NULL, 0);
    while (enter(&jail->manifest.environment))
        continue;
    return 0;
}

int session_start(struct jail *jail, pid_t *launcher, int *channel, struct error *err)
{
    CLEANUP(fd_close) int far_end = -1;
    if (unix_socket_pair(channel, &far_end, err) < 0)
        return -1;
    *launcher = fork();
    if (*launcher == 0 && become_launcher(jail, far_end, err) < 0)
        jail_send_failure(far_end, jail->stage, err);
    if (*launcher == 0)
        _exit(1);
    if (*launcher < 0)
        return error_errno(err, "cannot start a process");
    fd_close(&far_end);

    CLEANUP(jail_message_done) struct jail_message first = {0};
    if (jail_expect(*channel, JAIL_READY, &first, err) < 0) {
        if (first.type == JAIL_FAILED)
            jail->stage = (enum jail_stage)first.failure.stage;
        return -1;
    }
    return fcntl(*channel, F_SETFL, O_NONBLOCK) < 0 ? error_errno(err, "the session has no channel")
                                                    : 0;
}
