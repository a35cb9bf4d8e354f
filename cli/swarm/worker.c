#include "cli/swarm/worker.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "cli/lookup.h"
#include "cli/mint.h"
#include "cli/process.h"
#include "cli/swarm/problems.h"
#include "executor/protocol/outcome.h"

#define REPORT_MAX_BYTES (64 << 20)

static int check_right(const struct worker *worker, struct session *session, const char *action,
                       const char *resource, struct error *err)
{
    CLEANUP(json_free) json_t *reply = NULL;
    CLEANUP(json_free)
    json_t *body = json_pack("{s:s, s:o, s:b}", "action", action, "resource", json_bytes(resource),
                             "sandboxed", true);
    struct client_request request = {.method = "POST",
                                     .path = "/v1/check",
                                     .bearer = json_peek_text(worker->token, "token"),
                                     .body = body};
    if (client_call(session->client, &request, &reply, err) < 0)
        return -1;
    const char *decision = json_peek_text(reply, "decision");
    /* What asks waits in the queue when its turn comes. */
    if (strcmp(decision, "allow") == 0 || strcmp(decision, "ask") == 0)
        return 0;
    return error_set(err, ERR_DENIED, "refused: %s \"%.200s\"\n  %s", action, resource,
                     json_peek_text(reply, "reason"));
}

void worker_prepare(struct worker *worker, struct session *session, json_t *problems)
{
    const struct task *task = worker->task;
    struct error problem;
    CLEANUP(json_free) json_t *request = json_deep_copy(task->request);
    if (task->ttl_s < WORKER_HOLD_S)
        json_put(request, "ttl_seconds", json_integer(WORKER_HOLD_S));
    if (mint_token(session, request, &worker->token, &problem) < 0) {
        problems_add(problems, task->actor, &problem);
        return;
    }
    if (check_right(worker, session, "worktree", task->worktree, &problem) < 0)
        problems_add(problems, task->actor, &problem);
    if (check_right(worker, session, "exec", task->line, &problem) < 0)
        problems_add(problems, task->actor, &problem);
}

static int renew(struct worker *worker, struct session *session, int64_t ttl_s, struct error *err)
{
    const char *id = json_peek_text(worker->token, "id");
    CLEANUP(json_free) json_t *body = json_pack("{s:I}", "ttl_seconds", (json_int_t)ttl_s);
    json_t *renewed = NULL;
    if (session_refresh(session, err) < 0 ||
        lookup_call(session, COLLECTION_TOKENS, id, "renew", body, &renewed, err) < 0)
        return -1;
    json_decref(worker->token);
    worker->token = renewed;
    return 0;
}

bool worker_hold(struct worker *worker, struct session *session)
{
    struct error ignored;
    return renew(worker, session, WORKER_HOLD_S, &ignored) == 0;
}

/* Takes over `report`. */
static void end(struct worker *worker, json_t *report)
{
    worker->state = WORKER_ENDED;
    worker->ended_ms = clock_steady_ms();
    worker->report = report;
}

static void end_without_report(struct worker *worker, const char *outcome, int status,
                               const char *message)
{
    end(worker, json_pack("{s:s, s:i, s:o}", "outcome", outcome, "exit", status, "message",
                          json_bytes(message)));
}

static int launch(struct worker *worker, const char *log_directory, struct error *err)
{
    worker->log = xasprintf("%s/%s.log", log_directory, worker->task->actor);
    worker->report_path = xasprintf("%s/%s.report.json", log_directory, worker->task->actor);
    int flags = O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    CLEANUP(fd_close) int log_fd = open(worker->log, flags, 0600);
    if (log_fd < 0)
        return error_errno(err, "cannot write %s", worker->log);
    unlink(worker->report_path);

    CLEANUP(strings_done) struct strings words = {0};
    strings_add(&words, "writ");
    strings_add(&words, "run");
    strings_adopt(&words, xasprintf("--report=%s", worker->report_path));
    strings_add_all(&words, &worker->task->words);
    CLEANUP(secret_free)
    char *variable = xasprintf("WRIT_TOKEN=%s", json_peek_text(worker->token, "token"));
    struct process_options options = {"/proc/self/exe", words.items, variable, .log_fd = log_fd};
    return process_start(&options, &worker->pid, err);
}

void worker_start(struct worker *worker, struct session *session, const char *log_directory)
{
    struct error err;
    if (renew(worker, session, worker->task->ttl_s, &err) < 0 ||
        launch(worker, log_directory, &err) < 0) {
        end_without_report(worker, "not_started", RUN_NOT_STARTED, err.message);
        return;
    }
    worker->state = WORKER_RUNNING;
    worker->started_ms = clock_steady_ms();
}

bool worker_reap(struct worker *worker)
{
    int wait_status = 0;
    if (waitpid(worker->pid, &wait_status, WNOHANG) != worker->pid)
        return false;
    int status = WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 128 + WTERMSIG(wait_status);

    struct error ignored;
    CLEANUP(buf_done) struct buf text = {0};
    CLEANUP(json_free) json_t *report = NULL;
    if (file_read(worker->report_path, REPORT_MAX_BYTES, &text, &ignored) < 0 ||
        json_parse(buf_span(&text), &report, &ignored) < 0 || !json_is_object(report)) {
        end_without_report(worker, "abandoned", status, "its `writ run` left no report");
        return true;
    }
    /* The file may lie where a worker can write; the status cannot be forged. */
    json_put(report, "exit", json_integer(status));
    end(worker, TAKE(report));
    return true;
}

void worker_cancel(struct worker *worker)
{
    end_without_report(worker, "not_started", RUN_NOT_STARTED, NULL);
}

bool worker_revoke(struct worker *worker, struct session *session, const char *reason)
{
    if (worker->token && !mint_withdraw(session, worker->token, reason))
        return false;
    json_free(&worker->token);
    return true;
}

bool worker_succeeded(const struct worker *worker)
{
    return worker->report && json_integer_value(json_object_get(worker->report, "exit")) == 0;
}

void worker_done(struct worker *worker)
{
    json_decref(worker->token);
    json_decref(worker->report);
    free(worker->log);
    free(worker->report_path);
}
