#include "executor/backends/command.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/file.h"
#include "executor/backends/rlimits.h"

int command_open_terminal(int *master, int *slave, struct error *err)
{
    int model = 0;
    while (model <= STDERR_FILENO && !isatty(model))
        model++;
    if (model > STDERR_FILENO)
        return 0;

    struct termios modes;
    struct winsize size;
    if (tcgetattr(model, &modes) < 0 || ioctl(model, TIOCGWINSZ, &size) < 0)
        return error_errno(err, "cannot read the terminal's settings");
    /* In a pipeline the caller's terminal stays in line mode, and has echoed already. */
    if (!isatty(STDOUT_FILENO))
        modes.c_lflag &= ~(tcflag_t)ECHO;

    *master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (*master < 0 || unlockpt(*master) < 0 ||
        (*slave = ioctl(*master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0 ||
        tcsetattr(*slave, TCSANOW, &modes) < 0 || ioctl(*slave, TIOCSWINSZ, &size) < 0 ||
        ioctl(*slave, TIOCSCTTY, 0) < 0)
        return error_errno(err, "cannot open a terminal in the sandbox");
    for (int fd = model; fd <= STDERR_FILENO; fd++)
        if (isatty(fd) && dup2(*slave, fd) < 0)
            return error_errno(err, "cannot attach the sandbox's terminal");
    return 0;
}

/* Returns only on failure. */
static int become_command(const struct sandbox_spec *spec, const struct init_steps *steps,
                          int rules, int terminal, struct error *err)
{
    if (setpgid(0, 0) < 0 || (terminal >= 0 && tcsetpgrp(terminal, getpid()) < 0))
        return error_errno(err, "cannot give the command a process group");
    if (steps->confine(rules, err) < 0)
        return -1;
    const char *directory = spec->manifest->directory ? spec->manifest->directory : "/";
    if (chdir(directory) < 0)
        return error_errno(err, "cannot enter %s in the sandbox", directory);

    sigset_t none;
    sigemptyset(&none);
    signal(SIGPIPE, SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);

    if (rlimits_impose(&spec->manifest->limits, err) < 0)
        return -1;

    char *no_variables[] = {NULL};
    environ = spec->manifest->environment.count ? spec->manifest->environment.items : no_variables;
    const char *program = spec->command->items[0];
    execvp(program, spec->command->items);
    if (errno == ENOENT || errno == ENOTDIR)
        return error_set(err, ERR_NOT_FOUND,
                         "%s: command not found; if it lies outside the worktree and the system "
                         "directories, the token needs --allow read:DIRECTORY",
                         program);
    error_format_errno(err, "cannot execute %s", program);
    err->code = ERR_DENIED;
    return -1;
}

int command_start(const struct sandbox_spec *spec, const struct init_steps *steps, int rules,
                  int terminal, pid_t *out, struct error *err)
{
    /*
     * Until its exec the child runs in our memory, while we wait. That spares a copy which the exec
     * would throw away, and lets it leave the reason for a failure in *err.
     */
    volatile bool failed = false;
    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    pid_t pid = vfork();
    if (pid == 0) {
        become_command(spec, steps, rules, terminal, err);
        failed = true;
        _exit(1);
    }
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    if (pid < 0)
        return error_errno(err, "cannot start a process");
    if (failed)
        return -1;
    *out = pid;
    return 0;
}
