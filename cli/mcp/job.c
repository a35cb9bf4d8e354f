#include "cli/mcp/job.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "policy/pattern/name.h"
#include "tokens/token.h"

#define RESULT_FD (STDERR_FILENO + 1)
#define RESULT_MAX_BYTES (256UL * 1024)
#define PIPE_BYTES 65536
#define REPLACEMENT_CHARACTER 0xfffd

int job_open_session(const struct arguments *arguments, struct session *out, struct error *err)
{
    const char *file = arguments_text(arguments, "--token-file");
    if (file && strcmp(file, "-") == 0)
        return error_set(err, ERR_USAGE, "standard input is the protocol's; name a token file");
    CLEANUP(claims_done) struct claims claims = {0};
    if (session_open(arguments, FALLBACK_NONE, out, err) < 0 ||
        token_peek(span_of(out->token), &claims, err) < 0)
        return -1;
    if (strcmp(claims.actor, ACTOR_ADMIN) != 0)
        return 0;
    return error_set(err, ERR_DENIED,
                     "a model must not act as admin; give it a token of its own\n"
                     "  writ token mint lead --allow 'delegate:*'");
}

static json_t *failure_of(const struct error *cause)
{
    return json_pack("{ss so}", "error", error_code_name(cause->code), "message",
                     json_bytes(cause->message));
}

static bool detach(pid_t parent, int output, int result)
{
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    return prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent && setsid() >= 0 &&
           signal(SIGPIPE, SIG_DFL) != SIG_ERR && nothing >= 0 &&
           dup2(nothing, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
           dup2(output, STDERR_FILENO) >= 0 && dup3(result, RESULT_FD, O_CLOEXEC) >= 0 &&
           close_range(RESULT_FD + 1, ~0U, 0) == 0;
}

static int work(const struct mcp_tool *tool, json_t *input, const struct arguments *arguments)
{
    struct error err;
    CLEANUP(session_done) struct session session = {0};
    CLEANUP(json_free) json_t *result = NULL;
    if (job_open_session(arguments, &session, &err) < 0 ||
        tool->call(&session, input, &result, &err) < 0) {
        json_free(&result);
        result = failure_of(&err);
    }
    CLEANUP(buf_done) struct buf text = {0};
    json_write(&text, result);
    return fd_write_all(RESULT_FD, buf_span(&text), &err) < 0;
}

static int open_pipe(int *reader, int *writer, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "cannot make a pipe");
    *reader = ends[0];
    *writer = ends[1];
    return fcntl(*reader, F_SETFL, O_NONBLOCK) < 0 ? error_errno(err, "cannot make a pipe") : 0;
}

int job_start(const struct mcp_tool *tool, json_t *input, const struct arguments *arguments,
              struct mcp_job *out, struct error *err)
{
    CLEANUP(fd_close) int output = -1;
    CLEANUP(fd_close) int output_end = -1;
    CLEANUP(fd_close) int result = -1;
    CLEANUP(fd_close) int result_end = -1;
    if (open_pipe(&output, &output_end, err) < 0 || open_pipe(&result, &result_end, err) < 0)
        return -1;
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid < 0)
        return error_errno(err, "cannot start a process");
    if (pid == 0)
        _exit(detach(parent, output_end, result_end) ? work(tool, input, arguments) : 1);
    *out = (struct mcp_job){.is_run = tool->kind == TOOL_RUN,
                            .pid = pid,
                            .output_fd = TAKE_FD(output),
                            .result_fd = TAKE_FD(result)};
    return 0;
}

static void read_some(int *fd, struct buf *into)
{
    char block[PIPE_BYTES];
    ssize_t len = *fd < 0 ? 0 : read(*fd, block, sizeof(block));
    if (len > 0)
        buf_add(into, block, (size_t)len);
    else if (len == 0 || (errno != EAGAIN && errno != EINTR))
        fd_close(fd);
}

static void read_output(struct mcp_job *job)
{
    read_some(&job->output_fd, &job->output);
    if (job->output.len <= JOB_OUTPUT_BYTES)
        return;
    size_t excess = job->output.len - JOB_OUTPUT_BYTES;
    char *middle = job->output.data + JOB_OUTPUT_BYTES / 2;
    memmove(middle, middle + excess, JOB_OUTPUT_BYTES / 2);
    buf_truncate(&job->output, JOB_OUTPUT_BYTES);
    job->omitted += excess;
}

/* A server that the command has left behind would fail at its next line, were the pipe closed. */
static void keep_draining(int output)
{
    pid_t child = output < 0 || poll(&(struct pollfd){output, 0, 0}, 1, 0) > 0 ? -1 : fork();
    if (child > 0)
        waitpid(child, NULL, 0);
    if (child != 0)
        return;
    char block[PIPE_BYTES];
    if (fork() == 0 && fcntl(output, F_SETFL, 0) == 0 && dup2(output, 0) == 0 &&
        close_range(1, ~0U, 0) == 0)
        while (read(0, block, sizeof(block)) > 0)
            continue;
    _exit(0);
}

static void reap(struct mcp_job *job)
{
    waitpid(job->pid, NULL, 0);
    job->pid = 0;
    fd_close(&job->result_fd);
    fd_close(&job->output_fd);
}

void job_collect(struct mcp_job *job)
{
    read_output(job);
    read_some(&job->result_fd, &job->result);
    if (job->result.len > RESULT_MAX_BYTES)
        buf_truncate(&job->result, RESULT_MAX_BYTES + 1);
    if (job->pid == 0 || job->result_fd >= 0)
        return;
    /* The command is gone, so what it wrote is in the pipe. It may have enlarged that. */
    int left = job->output_fd < 0 ? 0 : fcntl(job->output_fd, F_GETPIPE_SZ);
    for (; left > 0; left -= PIPE_BYTES)
        read_output(job);
    keep_draining(job->output_fd);
    reap(job);
}

void job_stop(struct mcp_job *job)
{
    if (job->pid == 0)
        return;
    kill(job->pid, SIGKILL);
    job->was_stopped = true;
    reap(job);
}

static void add_as_text(struct buf *out, struct span bytes)
{
    while (bytes.len > 0) {
        uint32_t point = 0;
        size_t len = utf8_decode(bytes, &point);
        utf8_append(out, len > 0 && point > 0 ? point : REPLACEMENT_CHARACTER);
        len += len == 0;
        bytes = (struct span){bytes.data + len, bytes.len - len};
    }
}

static json_t *take_output(struct mcp_job *job)
{
    CLEANUP(buf_done) struct buf text = {0};
    const char *bytes = buf_text(&job->output);
    size_t head_len = job->omitted ? JOB_OUTPUT_BYTES / 2 : job->output.len;
    add_as_text(&text, (struct span){bytes, head_len});
    if (job->omitted)
        buf_printf(&text, "\n[writ: %zu bytes are left out here]\n", job->omitted);
    add_as_text(&text, (struct span){bytes + head_len, job->output.len - head_len});
    buf_done(&job->output);
    job->omitted = 0;
    return json_string(buf_text(&text));
}

/* Takes the reference to `outcome`. */
static json_t *result_of(json_t *outcome)
{
    CLEANUP(buf_done) struct buf text = {0};
    json_write(&text, outcome);
    bool failed = json_object_get(outcome, "error") ||
                  json_integer_value(json_object_get(outcome, "exit")) != 0;
    return json_pack("{s[{ss ss}] so sb}", "content", "type", "text", "text", buf_text(&text),
                     "structuredContent", outcome, "isError", failed);
}

json_t *job_failure(const struct error *cause)
{
    return result_of(failure_of(cause));
}

static json_t *outcome_of(const struct mcp_job *job)
{
    if (job->pid != 0 || job->was_stopped)
        return json_pack("{ss sI}", "outcome", job->pid ? "running" : "stopped", "job",
                         (json_int_t)job->number);
    struct error err;
    json_t *outcome = NULL;
    if (job->result.len > RESULT_MAX_BYTES)
        error_format(&err, ERR_TOO_LARGE, "the call was made, but its result exceeds %lu bytes",
                     RESULT_MAX_BYTES);
    else if (json_parse(buf_span(&job->result), &outcome, &err) < 0)
        error_format(&err, ERR_SYSTEM, "the call's process ended without a result");
    return outcome ? outcome : failure_of(&err);
}

json_t *job_answer(struct mcp_job *job)
{
    json_t *outcome = outcome_of(job);
    if (job->is_run)
        json_put(outcome, "output", take_output(job));
    return result_of(outcome);
}

void job_done(struct mcp_job *job)
{
    job_stop(job);
    buf_done(&job->result);
    buf_done(&job->output);
    json_free(&job->request);
    *job = (struct mcp_job){.output_fd = -1, .result_fd = -1};
}
