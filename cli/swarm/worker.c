#include "cli/swarm/worker.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/kit/lookup.h"
#include "cli/kit/output.h"
#include "cli/kit/process.h"
#include "cli/token/mint.h"
#include "executor/protocol/outcome.h"
#include "git/repo/optional.h"

#define REPORT_MAX_BYTES (64 << 20)
#define LOG_FLAGS (O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)

void worker_place(struct worker *worker, const char *state_directory, const char *log_directory)
{
    const char *actor = worker->task->actor;
    worker->log = xasprintf("%s/%s.log", log_directory, actor);
    worker->report_paths[STAGE_WORK] = xasprintf("%s/%s.report.json", state_directory, actor);
    worker->report_paths[STAGE_CHECK] = xasprintf("%s/%s.check.json", state_directory, actor);
    if (strcmp(state_directory, log_directory) != 0)
        worker->shown_report = xasprintf("%s/%s.report.json", log_directory, actor);
}

/* NULL if the run left none. */
static json_t *read_report(const struct worker *worker, enum worker_stage stage)
{
    struct error ignored;
    CLEANUP(buf_done) struct buf text = {0};
    CLEANUP(json_free) json_t *report = NULL;
    if (file_read(worker->report_paths[stage], REPORT_MAX_BYTES, &text, &ignored) < 0 ||
        json_parse(buf_span(&text), &report, &ignored) < 0 || !json_is_object(report))
        return NULL;
    return TAKE(report);
}

static json_t *stand_in_report(enum outcome outcome, int status, const char *message)
{
    return json_pack("{s:s, s:i, s:o}", "outcome", outcome_name(outcome), "exit", status, "message",
                     json_bytes(message));
}

static size_t count_published(const json_t *publish)
{
    bool is_published = strcmp(json_peek_text(publish, "status"), "published") == 0;
    return is_published ? json_array_size(json_object_get(publish, "commits")) : 0;
}

static void note_published(struct worker *worker, const json_t *report)
{
    const json_t *publish = json_object_get(report, "publish");
    worker->commits += count_published(publish);
    size_t i = 0;
    const json_t *other = NULL;
    json_array_foreach (json_object_get(publish, "others"), i, other) {
        worker->commits += count_published(other);
        if (count_published(other) > 0)
            json_object_set(worker->branches, json_peek_text(other, "branch"),
                            json_object_get(other, "new"));
    }
}

/* Gives true if the work is good so far, and its check comes next. */
static bool judge(struct worker *worker)
{
    const json_t *check = worker->reports[STAGE_CHECK];
    worker->verdict =
        check ? verdict_of_check(check, &worker->litter, &worker->why)
              : verdict_of_work(worker->reports[STAGE_WORK], &worker->litter, &worker->why);
    return worker->verdict == VERDICT_SUCCEEDED && worker->task->check && !check;
}

static void end(struct worker *worker)
{
    worker->state = WORKER_ENDED;
    worker->ended_ms = clock_steady_ms();
}

void worker_recall(struct worker *worker, bool work_stands, bool check_stands)
{
    worker->has_log = access(worker->log, F_OK) == 0;
    CLEANUP(json_free) json_t *check = read_report(worker, STAGE_CHECK);
    worker->reports[STAGE_WORK] = work_stands ? read_report(worker, STAGE_WORK) : NULL;
    if (!worker->reports[STAGE_WORK])
        return;
    note_published(worker, worker->reports[STAGE_WORK]);
    /* A check that was stopped has said nothing of the work. */
    if (check_stands && verdict_may_retry(check))
        worker->reports[STAGE_CHECK] = TAKE(check);
    if (judge(worker))
        worker->stage = STAGE_CHECK;
    else if (worker->verdict == VERDICT_SUCCEEDED)
        end(worker);
}

void worker_forget(struct worker *worker, enum worker_stage stage)
{
    /* The check's first, since it would vouch for whatever work came next. */
    for (size_t i = COUNT(worker->reports); i-- > (size_t)stage;) {
        unlink(worker->report_paths[i]);
        json_free(&worker->reports[i]);
    }
}

int worker_mint(struct worker *worker, struct session *session, json_t *request, struct error *err)
{
    CLEANUP(json_free) json_t *body = request;
    if (worker->task->ttl_s < WORKER_HOLD_S)
        json_put(body, "ttl_seconds", json_integer(WORKER_HOLD_S));
    if (session_refresh(session, err) < 0 || mint_token(session, body, &worker->token, err) < 0)
        return -1;
    string_free(&worker->repo);
    worker->repo = json_to_bytes(json_object_get(worker->token, "repo"));
    return 0;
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
    return worker->token && renew(worker, session, WORKER_HOLD_S, &ignored) == 0;
}

static void add_to_log(const struct worker *worker, const char *lead, const char *text)
{
    CLEANUP(fd_close) int log = open(worker->log, LOG_FLAGS, 0600);
    if (log >= 0)
        dprintf(log, "writ: %s%s\n", lead, text);
}

/* Moves it to the first free name of ACTOR.log.1, ACTOR.log.2 and so on. */
static int set_log_aside(const struct worker *worker, char **out, struct error *err)
{
    for (int number = 1; !*out || access(*out, F_OK) == 0; number++) {
        string_free(out);
        *out = xasprintf("%s.%d", worker->log, number);
    }
    return rename(worker->log, *out) < 0 ? error_errno(err, "cannot move %s", worker->log) : 0;
}

static int launch(struct worker *worker, struct error *err)
{
    bool is_work = worker->stage == STAGE_WORK;
    CLEANUP(string_free) char *earlier = NULL;
    if (is_work && worker->has_log && set_log_aside(worker, &earlier, err) < 0)
        return -1;
    CLEANUP(fd_close) int log_fd = open(worker->log, LOG_FLAGS | (is_work ? O_TRUNC : 0), 0600);
    if (log_fd < 0)
        return error_errno(err, "cannot write %s", worker->log);
    worker->has_log = true;
    if (!is_work)
        add_to_log(worker, "checking: ", worker->task->check);

    CLEANUP(strings_done) struct strings words = {0};
    struct command_setting setting = {worker->stage, worker->repo,
                                      worker->report_paths[worker->stage], earlier};
    command_spell(worker->task, &setting, &words);
    CLEANUP(secret_free)
    char *variable = xasprintf("WRIT_TOKEN=%s", json_peek_text(worker->token, "token"));
    struct process_options options = {"/proc/self/exe", words.items, variable, .log_fd = log_fd};
    return process_start(&options, &worker->pid, err);
}

void worker_start(struct worker *worker, struct session *session)
{
    struct error err;
    if (renew(worker, session, worker->task->ttl_s, &err) < 0) {
        worker_cancel(worker, VERDICT_RUN_FAILED, err.message);
        return;
    }
    worker_forget(worker, worker->stage);
    if (launch(worker, &err) < 0) {
        worker_cancel(worker, VERDICT_RUN_FAILED, err.message);
        return;
    }
    worker->state = WORKER_RUNNING;
    worker->tries += worker->stage == STAGE_WORK || worker->tries == 0;
    if (!worker->started_ms)
        worker->started_ms = clock_steady_ms();
}

static void show_report(const struct worker *worker)
{
    struct error err;
    CLEANUP(buf_done) struct buf text = {0};
    json_write_pretty(&text, worker->reports[STAGE_WORK]);
    if (file_replace(worker->shown_report, buf_span(&text), FILE_CACHED, &err) < 0)
        add_to_log(worker, "", err.message);
}

bool worker_reap(struct worker *worker)
{
    int wait_status = 0;
    if (waitpid(worker->pid, &wait_status, WNOHANG) != worker->pid)
        return false;
    int status = WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 128 + WTERMSIG(wait_status);
    json_t *report = read_report(worker, worker->stage);
    if (!report)
        report = stand_in_report(OUTCOME_ABANDONED, status, "its `writ run` left no report");
    json_put(report, "exit", json_integer(status));
    worker->reports[worker->stage] = report;
    note_published(worker, report);
    if (worker->stage == STAGE_WORK && worker->shown_report)
        show_report(worker);

    bool checks = judge(worker);
    bool has_failed = worker->verdict != VERDICT_SUCCEEDED;
    bool retries =
        has_failed && worker->tries <= worker->task->retries && verdict_may_retry(report);
    /* A run that failed has said why itself. */
    if (has_failed && worker->verdict != VERDICT_RUN_FAILED)
        add_to_log(worker, "the worker has not succeeded: ", worker->why);
    worker->stage = checks ? STAGE_CHECK : STAGE_WORK;
    worker->state = WORKER_QUEUED;
    if (!checks && !retries)
        end(worker);
    return true;
}

void worker_cancel(struct worker *worker, enum worker_verdict verdict, const char *why)
{
    end(worker);
    if (worker->stage == STAGE_CHECK) {
        worker->verdict = VERDICT_UNCHECKED;
        string_free(&worker->why);
        worker->why = xconcat("its check did not start", why ? ": " : "", why ? why : "");
        return;
    }
    /* With no further try, the last one stands. */
    if (worker->tries > 0 && worker->reports[STAGE_WORK])
        return;
    json_free(&worker->reports[STAGE_WORK]);
    json_free(&worker->reports[STAGE_CHECK]);
    worker->reports[STAGE_WORK] = stand_in_report(OUTCOME_NOT_STARTED, RUN_NOT_STARTED, why);
    worker->verdict = verdict;
    optional_set(&worker->why, why);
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
    return worker->state == WORKER_ENDED && worker->verdict == VERDICT_SUCCEEDED;
}

char *worker_commit(const struct worker *worker)
{
    const json_t *last = worker->reports[worker->reports[STAGE_CHECK] ? STAGE_CHECK : STAGE_WORK];
    return json_to_bytes(json_object_get(json_object_get(last, "standing"), "commit"));
}

void worker_done(struct worker *worker)
{
    json_decref(worker->token);
    free(worker->repo);
    free(worker->log);
    for (size_t i = 0; i < COUNT(worker->reports); i++) {
        free(worker->report_paths[i]);
        json_decref(worker->reports[i]);
    }
    free(worker->shown_report);
    free(worker->why);
    strings_done(&worker->litter);
    json_decref(worker->branches);
    json_decref(worker->merge);
}
