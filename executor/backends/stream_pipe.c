#include "executor/backends/stream_pipe.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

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

int stream_pipe_replace(int fd, bool is_input, pid_t *copier, struct error *err)
{
    int flags = fcntl(fd, F_GETFD) & FD_CLOEXEC ? O_CLOEXEC : 0;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "cannot open a pipe");
    CLEANUP(fd_close) int reader = ends[0];
    CLEANUP(fd_close) int writer = ends[1];
    /* Inside, it has no owner, and /dev/stdout is opened by its mode. */
    fchmod(reader, 0666);
    if ((*copier = fork()) == 0)
        copy(is_input ? fd : reader, is_input ? writer : fd);
    if (*copier < 0 || dup3(is_input ? reader : writer, fd, flags) < 0)
        return error_errno(err, "cannot pass on descriptor %d", fd);
    return 0;
}
