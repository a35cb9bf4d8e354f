#include "executor/backends/container/streams.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/system/linux.h"
#include "executor/backends/stream_pipe.h"
#include "jail/shared/mount_api.h"
#include "jail/shared/process.h"

int streams_replace(struct streams *streams, int *master, struct error *err)
{
    CLEANUP(fd_close) int slave = -1;
    if (process_open_terminal(master, &slave, err) < 0)
        return -1;
    /* Two pipes into one place would lose the order of their lines. */
    bool is_merged = fds_are_same_file(STDOUT_FILENO, STDERR_FILENO);
    for (int fd = 0; fd <= (is_merged ? STDOUT_FILENO : STDERR_FILENO); fd++)
        if (!isatty(fd) &&
            stream_pipe_replace(fd, fd == STDIN_FILENO, &streams->copiers[fd], err) < 0)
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
