#include "cli/mcp/server.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/version.h"
#include "cli/mcp/job.h"

#define MAX_JOBS 64
#define MESSAGE_MAX_BYTES (1024UL * 1024)
#define DEFAULT_WAIT_S 45 /* clients commonly give up after 60 */

enum rpc_error {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_UNKNOWN_METHOD = -32601,
    RPC_INVALID_PARAMS = -32602,
};

struct mcp {
    const struct arguments *arguments;
    struct mcp_job jobs[MAX_JOBS];
    int64_t jobs_started;
    struct buf line;
    bool line_overflowed;
    bool input_ended;
    bool client_left;
};

/* Takes the reference to `value`. */
static void send_reply(struct mcp *mcp, json_t *id, const char *kind, json_t *value)
{
    struct error ignored;
    CLEANUP(json_free)
    json_t *message = json_pack("{ss sO? so}", "jsonrpc", "2.0", "id", id, kind, value);
    CLEANUP(buf_done) struct buf text = {0};
    json_write(&text, message);
    buf_add_char(&text, '\n');
    mcp->client_left |= fd_write_all(STDOUT_FILENO, buf_span(&text), &ignored) < 0;
}

static void send_error(struct mcp *mcp, json_t *id, enum rpc_error code, const char *message)
{
    send_reply(mcp, id, "error",
               json_pack("{si so}", "code", code, "message", json_bytes(message)));
}

static json_t *introduce(const json_t *parameters)
{
    static const char *const versions[] = {"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"};
    const char *version = versions[0];
    for (size_t i = 0; i < COUNT(versions); i++)
        if (strcmp(json_peek_text(parameters, "protocolVersion"), versions[i]) == 0)
            version = versions[i];
    return json_pack("{ss s{s{}} s{ss ss} ss}", "protocolVersion", version, "capabilities", "tools",
                     "serverInfo", "name", "writ", "version", WRIT_VERSION, "instructions",
                     "Give each sub-agent a token with delegate, run its commands with run and "
                     "that token's id, and revoke the token when the work is done.");
}

/* The number 0 finds a free place. */
static struct mcp_job *find_job(struct mcp *mcp, int64_t number)
{
    for (struct mcp_job *job = mcp->jobs; job < mcp->jobs + MAX_JOBS; job++)
        if (job->number == number)
            return job;
    return NULL;
}

static void answer(struct mcp *mcp, struct mcp_job *job)
{
    send_reply(mcp, job->request, "result", job_answer(job));
    json_free(&job->request);
    job->is_known = true;
}

static int start_job(struct mcp *mcp, const struct mcp_tool *tool, json_t *input,
                     struct mcp_job **out, struct error *err)
{
    *out = find_job(mcp, 0);
    if (!*out)
        return error_set(err, ERR_OVER_BUDGET, "%d jobs are open; wait for one or stop one",
                         MAX_JOBS);
    if (job_start(tool, input, mcp->arguments, *out, err) < 0)
        return -1;
    (*out)->number = ++mcp->jobs_started;
    return 0;
}

static int resume_job(struct mcp *mcp, const struct mcp_tool *tool, json_t *input,
                      struct mcp_job **out, struct error *err)
{
    *out = find_job(mcp, json_integer_value(json_object_get(input, "job")));
    if (!*out || !(*out)->is_known)
        return error_set(err, ERR_NOT_FOUND, "no such job is open; its end is reported only once");
    if (tool->kind == TOOL_STOP)
        job_stop(*out);
    if ((*out)->request)
        answer(mcp, *out);
    return 0;
}

static void call_tool(struct mcp *mcp, json_t *id, const json_t *parameters)
{
    const struct mcp_tool *tool = mcp_tool_find(json_peek_text(parameters, "name"));
    if (!tool) {
        send_error(mcp, id, RPC_INVALID_PARAMS, "unknown tool; tools/list names them");
        return;
    }
    json_t *given = json_object_get(parameters, "arguments");
    CLEANUP(json_free)
    json_t *input = given && !json_is_null(given) ? json_incref(given) : json_object();
    struct error err;
    struct mcp_job *job = NULL;
    if (mcp_tool_check(tool, input, &err) < 0 ||
        (tool->call ? start_job : resume_job)(mcp, tool, input, &job, &err) < 0) {
        send_reply(mcp, id, "result", job_failure(&err));
        return;
    }
    const json_t *patience = json_object_get(input, "wait_seconds");
    int64_t wait_s = patience ? json_integer_value(patience) : DEFAULT_WAIT_S;
    job->request = json_incref(id);
    job->deadline_ms = job->is_run ? clock_steady_ms() + wait_s * 1000 : INT64_MAX;
}

/* A cancelled call gets no reply. Cancelling a wait leaves its job running. */
static void cancel(struct mcp *mcp, const json_t *id)
{
    for (struct mcp_job *job = mcp->jobs; job < mcp->jobs + MAX_JOBS; job++) {
        if (!json_equal(job->request, id))
            continue;
        json_free(&job->request);
        if (!job->is_known)
            job_done(job);
    }
}

static void dispatch(struct mcp *mcp, const json_t *message)
{
    json_t *id = json_object_get(message, "id");
    const json_t *parameters = json_object_get(message, "params");
    const char *method = json_string_value(json_object_get(message, "method"));
    bool has_id = json_is_string(id) || json_is_number(id);
    if (!method || (id && !has_id) || strcmp(json_peek_text(message, "jsonrpc"), "2.0") != 0) {
        if (!json_object_get(message, "result") && !json_object_get(message, "error"))
            send_error(mcp, has_id ? id : NULL, RPC_INVALID_REQUEST, "not a JSON-RPC 2.0 request");
    } else if (!id) {
        if (strcmp(method, "notifications/cancelled") == 0)
            cancel(mcp, json_object_get(parameters, "requestId"));
    } else if (strcmp(method, "initialize") == 0) {
        send_reply(mcp, id, "result", introduce(parameters));
    } else if (strcmp(method, "ping") == 0) {
        send_reply(mcp, id, "result", json_object());
    } else if (strcmp(method, "tools/list") == 0) {
        send_reply(mcp, id, "result", mcp_tools_describe());
    } else if (strcmp(method, "tools/call") == 0) {
        call_tool(mcp, id, parameters);
    } else {
        send_error(mcp, id, RPC_UNKNOWN_METHOD, "unknown method");
    }
}

static void end_line(struct mcp *mcp)
{
    struct error err;
    CLEANUP(json_free) json_t *message = NULL;
    struct span line = span_trim(buf_span(&mcp->line));
    if (mcp->line_overflowed)
        send_error(mcp, NULL, RPC_INVALID_REQUEST, "a message exceeds 1 MiB");
    else if (line.len > 0 && json_parse(line, &message, &err) < 0)
        send_error(mcp, NULL, RPC_PARSE_ERROR, err.message);
    else if (line.len > 0)
        dispatch(mcp, message);
    buf_done(&mcp->line);
    mcp->line_overflowed = false;
}

static void read_input(struct mcp *mcp)
{
    char block[16384];
    ssize_t len = read(STDIN_FILENO, block, sizeof(block));
    mcp->input_ended = len == 0 || (len < 0 && errno != EAGAIN && errno != EINTR);
    if (mcp->input_ended)
        end_line(mcp);
    for (ssize_t i = 0; i < len; i++) {
        if (block[i] == '\n')
            end_line(mcp);
        else if (mcp->line.len < MESSAGE_MAX_BYTES)
            buf_add_char(&mcp->line, block[i]);
        else
            mcp->line_overflowed = true;
    }
}

/* Answers the calls that are due, and says whether any is still waiting. */
static bool answer_due(struct mcp *mcp, int64_t *next_ms)
{
    bool any = false;
    for (struct mcp_job *job = mcp->jobs; job < mcp->jobs + MAX_JOBS; job++) {
        if (job->request && (job->pid == 0 || job->deadline_ms <= clock_steady_ms())) {
            answer(mcp, job);
            if (job->pid == 0)
                job_done(job);
        }
        if (job->request && job->deadline_ms < *next_ms)
            *next_ms = job->deadline_ms;
        any |= job->request != NULL;
    }
    return any;
}

static int await_events(struct mcp *mcp, int64_t next_ms, struct error *err)
{
    struct pollfd fds[2 + 2 * MAX_JOBS] = {{mcp->input_ended ? -1 : STDIN_FILENO, POLLIN, 0},
                                           {STDOUT_FILENO, 0, 0}};
    for (size_t i = 0; i < MAX_JOBS; i++) {
        fds[2 + 2 * i] = (struct pollfd){mcp->jobs[i].output_fd, POLLIN, 0};
        fds[3 + 2 * i] = (struct pollfd){mcp->jobs[i].result_fd, POLLIN, 0};
    }
    if (poll(fds, COUNT(fds), next_ms == INT64_MAX ? -1 : clock_timeout_ms(next_ms)) < 0)
        return errno == EINTR ? 0 : error_errno(err, "cannot wait for the client");
    for (size_t i = 0; i < MAX_JOBS; i++)
        if (fds[2 + 2 * i].revents || fds[3 + 2 * i].revents)
            job_collect(&mcp->jobs[i]);
    if (fds[0].revents)
        read_input(mcp);
    mcp->client_left |= fds[1].revents != 0;
    return 0;
}

static void clear(struct mcp *mcp)
{
    for (size_t i = 0; i < MAX_JOBS; i++)
        job_done(&mcp->jobs[i]);
    buf_done(&mcp->line);
}

/* Each call reads the credential anew, so that a renewed token is taken up. */
static int check_credential(const struct arguments *arguments, struct error *err)
{
    CLEANUP(session_done) struct session session = {0};
    return job_open_session(arguments, &session, err);
}

int mcp_serve(const struct arguments *arguments, struct error *err)
{
    if (check_credential(arguments, err) < 0)
        return -1;
    signal(SIGPIPE, SIG_IGN);
    CLEANUP(clear) struct mcp mcp = {.arguments = arguments};
    clear(&mcp);
    for (;;) {
        int64_t next_ms = INT64_MAX;
        bool owes = answer_due(&mcp, &next_ms);
        if (mcp.client_left || (mcp.input_ended && !owes))
            return 0;
        if (await_events(&mcp, next_ms, err) < 0)
            return -1;
    }
}
