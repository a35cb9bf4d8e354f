#include "cli/kit/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/system/linux.h"
#include "base/text.h"

#define STAT_MAX_BYTES 4096

#define OUTPUT_MAX_BYTES 65536

static void make_environment(const char *variable, struct strings *out)
{
    size_t name_len = variable ? strcspn(variable, "=") + 1 : 0;
    for (char **entry = environ; *entry; entry++)
        if (!text_starts_with(*entry, "WRIT_TOKEN=") &&
            (!variable || strncmp(*entry, variable, name_len) != 0))
            strings_add(out, *entry);
    if (variable)
        strings_add(out, variable);
}

static bool plan_files(const struct process_options *options, posix_spawn_file_actions_t *actions)
{
    int output = options->output_fd ? options->output_fd : options->log_fd;
    return posix_spawn_file_actions_init(actions) == 0 &&
           (options->input_fd
                ? posix_spawn_file_actions_adddup2(actions, options->input_fd, STDIN_FILENO)
                : posix_spawn_file_actions_addopen(actions, STDIN_FILENO, "/dev/null", O_RDONLY,
                                                   0)) == 0 &&
           posix_spawn_file_actions_adddup2(actions, output, STDOUT_FILENO) == 0 &&
           posix_spawn_file_actions_adddup2(actions, options->log_fd, STDERR_FILENO) == 0 &&
           posix_spawn_file_actions_addclosefrom_np(actions, STDERR_FILENO + 1) == 0 &&
           (!options->directory ||
            posix_spawn_file_actions_addchdir_np(actions, options->directory) == 0);
}

static bool plan_signals(posix_spawnattr_t *attributes)
{
    short flags = POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK;
    sigset_t all;
    sigset_t none;
    sigfillset(&all);
    sigemptyset(&none);
    return posix_spawnattr_init(attributes) == 0 &&
           posix_spawnattr_setsigdefault(attributes, &all) == 0 &&
           posix_spawnattr_setsigmask(attributes, &none) == 0 &&
           posix_spawnattr_setflags(attributes, flags) == 0;
}

int process_start(const struct process_options *options, pid_t *out, struct error *err)
{
    CLEANUP(strings_done) struct strings environment = {0};
    CLEANUP(posix_spawn_file_actions_destroy) posix_spawn_file_actions_t actions = {0};
    CLEANUP(posix_spawnattr_destroy) posix_spawnattr_t attributes = {0};
    make_environment(options->variable, &environment);
    if (!plan_files(options, &actions) || !plan_signals(&attributes))
        return error_set(err, ERR_SYSTEM, "cannot prepare to start %s", options->program);
    errno = posix_spawnp(out, options->program, &actions, &attributes, options->words,
                         environment.items);
    return errno ? error_errno(err, "cannot start %s", options->program) : 0;
}

/* Returns once the process has ended and all that it wrote has been read. */
static int collect(pid_t pid, int output, int64_t deadline_ms, struct buf *out, struct error *err)
{
    CLEANUP(fd_close) int process = pid_open(pid);
    if (process < 0)
        return error_errno(err, "cannot watch it");
    struct pollfd sources[] = {{process, POLLIN, 0}, {output, POLLIN, 0}};
    while (out->len <= OUTPUT_MAX_BYTES) {
        int ready = poll(sources, COUNT(sources), clock_timeout_ms(deadline_ms));
        if (ready < 0 && errno != EINTR)
            return error_errno(err, "cannot wait for it");
        if (ready == 0)
            return error_set(err, ERR_SYSTEM, "it did not answer in time");
        if (ready > 0 && !sources[1].revents)
            return 0;
        char chunk[4096];
        ssize_t len = ready > 0 ? read(output, chunk, sizeof(chunk)) : -1;
        if (len > 0)
            buf_add(out, chunk, (size_t)len);
        else if (len == 0)
            sources[1].fd = -1;
    }
    return error_set(err, ERR_TOO_LARGE, "it printed more than %d bytes", OUTPUT_MAX_BYTES);
}

int process_capture(struct process_options options, int64_t timeout_ms, struct buf *out,
                    struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "cannot make a pipe");
    CLEANUP(fd_close) int output = ends[0];
    options.output_fd = ends[1];
    pid_t pid = 0;
    int result = process_start(&options, &pid, err);
    close(ends[1]);
    if (result < 0)
        return -1;

    result = collect(pid, output, clock_steady_ms() + timeout_ms, out, err);
    kill(-pid, SIGKILL);
    int status = 0;
    if (waitpid(pid, &status, 0) < 0)
        return error_errno(err, "cannot learn how it ended");
    if (result == 0 && WIFSIGNALED(status))
        return error_set(err, ERR_SYSTEM, "it was ended by signal %d", WTERMSIG(status));
    if (result == 0 && status != 0)
        return error_set(err, ERR_SYSTEM, "it exited with status %d", WEXITSTATUS(status));
    return result;
}

pid_t process_find_caller(void)
{
    for (pid_t pid = getppid();;) {
        struct error gone;
        CLEANUP(buf_done) struct buf line = {0};
        CLEANUP(string_free) char *path = xasprintf("/proc/%d/stat", pid);
        if (pid <= 1 || file_read(path, STAT_MAX_BYTES, &line, &gone) < 0)
            return pid;

        /* "PID (NAME) S PARENT ...", and a shell's name has no parenthesis in it. */
        const char *rest = NULL;
        for (const char *const *shell = LIST("(sh) ", "(bash) ", "(dash) ", "(zsh) ", "(fish) ");
             *shell; shell++)
            if (text_starts_with(buf_text(&line) + strcspn(buf_text(&line), "("), *shell))
                rest = strrchr(buf_text(&line), ')') + strlen(") S ");
        int64_t parent = 0;
        if (!rest || !text_to_number((struct span){rest, strcspn(rest, " ")}, INT32_MAX, &parent) ||
            parent == 0)
            return pid;
        pid = (pid_t)parent;
    }
}
