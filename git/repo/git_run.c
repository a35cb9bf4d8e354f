/* Starting git, giving it its input and collecting what it says. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/system/unix_socket.h"
#include "git/repo/config.h"
#include "git/repo/git.h"

#define GIT_OUTPUT_MAX_BYTES (512 << 20)
#define GIT_FILE_MAX_BYTES (64LL << 30)
#define COMPLAINT_MAX_BYTES 1000

/* A socket takes this much at once, so git gets all of it or none even if we are killed. */
#define AHEAD_INPUT_MAX_BYTES (32 << 10)

/* Its time limit runs while it waits. */
#define AHEAD_MAX_WAIT_MS 1000

int git_temporary(const struct git *git, struct error *err)
{
    CLEANUP(string_free) char *path = path_join(git->spool, "spool-XXXXXX");
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        return error_errno(err, "cannot create a file in %s", git->spool);
    unlink(path);
    return fd;
}

/* In a session of its own, git finishes its step and frees its locks whatever happens to us. */
static void become_git(const struct git *git, const struct strings *command, const int stdio[3],
                       rlim_t max_file_bytes)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGALRM, SIG_DFL);
    alarm(git->timeout_s);
    if (!git->may_prompt)
        setsid();
    /* This fails only where the limit is lower already. */
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){max_file_bytes, max_file_bytes});

    int copies[3];
    for (int i = 0; i < 3; i++)
        copies[i] = fcntl(stdio[i], F_DUPFD_CLOEXEC, 3);
    bool ready = git->lock < 0 || fcntl(git->lock, F_DUPFD, 3) >= 0;
    for (int i = 0; i < 3; i++)
        ready = ready && dup2(copies[i], i) == i;
    if (ready && chdir(git->manifest.directory) == 0)
        execve(git->program, command->items, git->manifest.environment.items);
    dprintf(STDERR_FILENO, "cannot start %s: %m", git->program);
    _exit(127);
}

static pid_t start_on_host(const struct git *git, const struct strings *command, const int stdio[3],
                           rlim_t max_file_bytes, struct error *err)
{
    pid_t child = fork();
    if (child == 0)
        become_git(git, command, stdio, max_file_bytes);
    return child < 0 ? error_errno(err, "cannot start git") : child;
}

static int await_status(pid_t child, int *status, struct error *err)
{
    int ending;
    while (waitpid(child, &ending, 0) < 0)
        if (errno != EINTR)
            return error_errno(err, "cannot wait for git");
    *status = WIFEXITED(ending) ? WEXITSTATUS(ending) : 128 + WTERMSIG(ending);
    return 0;
}

/* A worker may be shown it, and git quotes a remote's address with its user and its query. */
static void add_complaint(struct buf *out, struct span said)
{
    CLEANUP(string_free) char *text = span_dup(said);
    for (const char *at = text; *at;) {
        size_t len = strcspn(at, " '\n");
        len += len == 0;
        CLEANUP(string_free) char *word = xstrndup(at, len);
        CLEANUP(string_free) char *shown = config_without_credentials(word);
        buf_add_text(out, shown);
        at += len;
    }
}

static int fail_with_complaint(const char *verb, int status, int complaints, struct error *err)
{
    char text[COMPLAINT_MAX_BYTES];
    ssize_t len = pread(complaints, text, sizeof(text), 0);
    struct span said = span_trim((struct span){text, len > 0 ? (size_t)len : 0});
    if (status == 128 + SIGALRM || status == 128 + SIGXFSZ)
        return error_set(err, ERR_TOO_LARGE, "git %s passed its limit of %s", verb,
                         status == 128 + SIGALRM ? "time" : "output");
    /* The disk that failed git may have had no room for its complaint either. */
    if (len <= 0 && write(complaints, "\n", 1) < 0)
        return error_errno(err, "git %s failed with status %d", verb, status);
    CLEANUP(buf_done) struct buf complaint = {0};
    add_complaint(&complaint, said);
    return error_set(err, ERR_SYSTEM, "git %s failed with status %d: %s", verb, status,
                     buf_text(&complaint));
}

static int open_discard(struct error *err)
{
    int fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
    return fd < 0 ? error_errno(err, "cannot open /dev/null") : fd;
}

/* Nothing limits what a git in a sandbox writes, so that goes to the disk. */
static int open_stream(const struct git *git, struct error *err)
{
    if (git->backend)
        return git_temporary(git, err);
    int fd = memfd_create("git", MFD_CLOEXEC);
    return fd < 0 ? error_errno(err, "cannot create a file in memory") : fd;
}

static int open_complaints(const struct git *git, struct error *err)
{
    int fd = open_stream(git, err);
    /* Room to say that the disk has filled up. Where this fails, fail_with_complaint says so. */
    if (fd >= 0)
        fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, COMPLAINT_MAX_BYTES);
    return fd;
}

static void spell(const struct git *git, const char *const arguments[], struct strings *out)
{
    strings_add(out, git->program);
    for (size_t i = 0; arguments[i]; i++)
        strings_add(out, arguments[i]);
}

static void process_done(struct git_process *process)
{
    if (process->command.count == 0)
        return;
    if (process->pid > 0) {
        struct error ignored;
        shutdown(process->input, SHUT_WR);
        await_status(process->pid, &(int){0}, &ignored);
    }
    fd_close(&process->input);
    fd_close(&process->output);
    fd_close(&process->complaints);
    strings_done(&process->command);
    *process = (struct git_process){0};
}

static int run_anew(const struct git *git, struct git_process *process, struct git_io io,
                    int *status, struct error *err)
{
    process->input = open_stream(git, err);
    process->output = io.output ? open_stream(git, err) : open_discard(err);
    process->complaints = open_complaints(git, err);
    if (process->input < 0 || process->output < 0 || process->complaints < 0 ||
        fd_write_all(process->input, io.input, err) < 0)
        return -1;
    const int stdio[] = {io.input_fd ? *io.input_fd : process->input,
                         io.output_fd ? *io.output_fd : process->output, process->complaints};
    lseek(stdio[0], 0, SEEK_SET);
    if (git->backend)
        return backend_call(git->backend, &git->manifest, &process->command, stdio,
                            git->timeout_s * 1000LL, status, err);

    /* The limit is on every file that git writes, and one that is given a pack stores it. */
    rlim_t max_file_bytes = io.output && !io.input_fd ? GIT_OUTPUT_MAX_BYTES : GIT_FILE_MAX_BYTES;
    pid_t child = start_on_host(git, &process->command, stdio, max_file_bytes, err);
    return child < 0 ? -1 : await_status(child, status, err);
}

void git_start_ahead(const struct git *git, const char *const arguments[])
{
    struct git_process *process = git->ahead;
    while (process < git->ahead + GIT_MAX_AHEAD && process->pid > 0)
        process++;
    if (git->backend || process == git->ahead + GIT_MAX_AHEAD)
        return;
    struct error git_run_will_tell;
    struct error *err = &git_run_will_tell;
    CLEANUP(fd_close) int far_end = -1;
    *process = (struct git_process){.input = -1,
                                    .output = open_stream(git, err),
                                    .complaints = open_complaints(git, err),
                                    .started_ms = clock_steady_ms()};
    spell(git, arguments, &process->command);
    if (process->output >= 0 && process->complaints >= 0 &&
        unix_socket_pair(&process->input, &far_end, err) == 0)
        process->pid = start_on_host(git, &process->command,
                                     (int[]){far_end, process->output, process->complaints},
                                     GIT_OUTPUT_MAX_BYTES, err);
    if (process->pid <= 0)
        process_done(process);
}

void git_dismiss(const struct git *git)
{
    for (size_t i = 0; git->ahead && i < GIT_MAX_AHEAD; i++)
        process_done(&git->ahead[i]);
}

static struct git_process *find_ahead(const struct git *git, const struct strings *command)
{
    for (struct git_process *one = git->ahead; one < git->ahead + GIT_MAX_AHEAD; one++) {
        bool same = one->command.count == command->count;
        for (size_t i = 0; same && i < command->count; i++)
            same = strcmp(one->command.items[i], command->items[i]) == 0;
        if (same)
            return one;
    }
    return NULL;
}

/* False if it has been given nothing, and a new git must do the work. */
static bool give_input(const struct git_process *process, struct git_io io)
{
    struct error too_large;
    CLEANUP(buf_done) struct buf file = {0};
    if (io.input_fd && (lseek(*io.input_fd, 0, SEEK_SET) < 0 ||
                        fd_read_all(*io.input_fd, AHEAD_INPUT_MAX_BYTES, &file, &too_large) < 0))
        return false;
    struct span input = io.input_fd ? buf_span(&file) : io.input;
    return input.len == 0 || (input.len <= AHEAD_INPUT_MAX_BYTES &&
                              clock_steady_ms() - process->started_ms <= AHEAD_MAX_WAIT_MS &&
                              unix_socket_send(process->input, input, NULL, 0));
}

static int run(const struct git *git, struct git_process *process, struct git_io io, int *status,
               struct error *err)
{
    struct git_process *ahead = find_ahead(git, &process->command);
    if (ahead && !io.output_fd && give_input(ahead, io)) {
        process_done(process);
        *process = *ahead;
        *ahead = (struct git_process){0};
        pid_t child = process->pid;
        process->pid = 0;
        shutdown(process->input, SHUT_WR);
        return await_status(child, status, err);
    }
    if (ahead)
        process_done(ahead);
    return run_anew(git, process, io, status, err);
}

int git_run(const struct git *git, const char *const arguments[], struct git_io io,
            struct error *err)
{
    CLEANUP(process_done)
    struct git_process process = {.input = -1, .output = -1, .complaints = -1};
    spell(git, arguments, &process.command);
    int status = 0;
    if (run(git, &process, io, &status, err) < 0)
        return -1;
    if (status != 0 && !(status == 1 && io.said_no))
        return fail_with_complaint(arguments[0], status, process.complaints, err);
    if (io.said_no)
        *io.said_no = status == 1;
    lseek(process.output, 0, SEEK_SET);
    if (io.output && fd_read_all(process.output, GIT_OUTPUT_MAX_BYTES, io.output, err) < 0)
        return error_wrap(err, "the output of git %s", arguments[0]);
    return 0;
}

int git_ask(const struct git *git, const char *const arguments[], char **out, struct error *err)
{
    CLEANUP(buf_done) struct buf output = {0};
    bool said_no = false;
    if (git_run(git, arguments, (struct git_io){.output = &output, .said_no = &said_no}, err) < 0)
        return -1;
    struct span rest = buf_span(&output);
    struct span line;
    *out = span_next(&rest, '\n', &line) ? span_dup(line) : NULL;
    return 0;
}
