#include "executor/backends/container/streams.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/linux.h"
#include "jail/shared/mount_api.h"
#include "jail/shared/process.h"

static _Noreturn void copy(int from, int to)
{
    int fds[] = {from, to};
    char bytes[65536];
    struct error ignored;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || !fds_arrange(fds, COUNT(fds)))
        _exit(1);
    for (;;) {
        poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, -1);
        ssize_t len = read(STDIN_FILENO, bytes, sizeof(bytes));
        if (len < 0 && errno == EAGAIN)
            continue;
        if (len <= 0 ||
            fd_write_all(STDOUT_FILENO, (struct span){bytes, (size_t)len}, &ignored) < 0)
            _exit(0);
    }
}

static int replace_with_pipe(int fd, pid_t *copier, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "cannot open a pipe");
    CLEANUP(fd_close) int reader = ends[0];
    CLEANUP(fd_close) int writer = ends[1];
    /* Inside, it has no owner, and /dev/stdout is opened by its mode. */
    fchmod(reader, 0666);
    bool is_input = fd == STDIN_FILENO;
    if ((*copier = fork()) == 0)
        copy(is_input ? fd : reader, is_input ? writer : fd);
    if (*copier < 0 || dup2(is_input ? reader : writer, fd) < 0)
        return error_errno(err, "cannot pass on descriptor %d", fd);
    return 0;
}

int streams_replace(struct streams *streams, int *master, struct error *err)
{
    CLEANUP(fd_close) int slave = -1;
    if (process_open_terminal(master, &slave, err) < 0)
        return -1;
    /* Two pipes into one place would lose the order of their lines. */
    bool is_merged = fds_are_same_file(STDOUT_FILENO, STDERR_FILENO);
    for (int fd = 0; fd <= (is_merged ? STDOUT_FILENO : STDERR_FILENO); fd++)
        if (!isatty(fd) && replace_with_pipe(fd, &streams->copiers[fd], err) < 0)
            return -1;
    if (is_merged && dup2(STDOUT_FILENO, STDERR_FILENO) < 0)
        return error_errno(err, "cannot pass on descriptor %d", STDERR_FILENO);
    return 0;
}

int streams_pending(struct streams *streams)
{
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        pid_t *copier = &streams->copiers[fd];
        if (*copier > 0 && waitpid(*copier, NULL, WNOHANG) == 0)
            return pid_open(*copier);
        *copier = 0;
    }
    return -1;
}

void streams_stop(struct streams *streams)
{
    for (size_t i = 0; i < COUNT(streams->copiers); i++) {
        if (streams->copiers[i] > 0 && kill(streams->copiers[i], SIGKILL) == 0)
            waitpid(streams->copiers[i], NULL, 0);
        streams->copiers[i] = 0;
    }
}
