/* The `none` backend: no confinement. The jail only keeps the term, and ends the tree. */
#include <unistd.h>

#include "base/file.h"
#include "base/system/unix_socket.h"
#include "executor/backends/jail_input.h"
#include "executor/backends/jail_program.h"

static pid_t start(const struct sandbox_spec *spec, int *channel, struct error *err)
{
    if (spec->network >= 0)
        return error_set(err, ERR_USAGE, "the backend \"none\" cannot join another run's loopback");
    CLEANUP(fd_close) int program = jail_program_open(err);
    CLEANUP(fd_close) int far_end = -1;
    if (program < 0 || unix_socket_pair(channel, &far_end, err) < 0)
        return -1;
    pid_t pid = fork();
    if (pid == 0)
        jail_program_become(program, "none", far_end, -1);
    if (pid < 0)
        return error_errno(err, "cannot start a process");
    fd_close(&far_end);
    CLEANUP(jail_manifest_done) struct jail_manifest input = jail_input_begin(spec);
    return jail_input_hand_over(pid, *channel, spec->stdio, &input, err);
}

static int explain(const struct manifest *manifest, struct buf *out, struct error *err)
{
    (void)manifest;
    (void)err;
    buf_add_text(out, "Nothing is confined. Only the directory and the variables apply.\n");
    return 0;
}

const struct backend backend_none = {.name = "none", .start = start, .explain = explain};
