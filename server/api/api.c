/*
 * A request, from its arrival to its reply. It begins in `handle`, on the thread of its connection,
 * and most end there. The others go down the table `stages`, each row on a thread of its own.
 */
#include "server/api/api.h"

#include "base/clock.h"
#include "server/api/access.h"
#include "server/api/body_limit.h"
#include "server/api/input.h"
#include "server/api/observe.h"
#include "server/api/origin.h"
#include "server/api/problem.h"
#include "server/api/relay_request.h"
#include "server/api/routes.h"
#include "server/api/throttle.h"
#include "server/console/pages.h"
#include "server/threads/background_jobs.h"

enum { STAGE_LARGE_BODY, STAGE_LOOKUP, STAGE_BACKGROUND_JOB, STAGE_WRITE, STAGE_WAIT, STAGES };

/* Gives the call to the first stage from `first` on that is due, or answers it. */
static void advance(struct call *call, size_t first);

/* Whether the handlers so far have left the reply to a later one. */
static bool is_open(const struct call *call)
{
    return !call->job.failed && !call->reply && call->reply_text.len == 0 && !call->respond &&
           !call->until;
}

/* Needs the read lock. */
static int authorize(struct call *call, struct error *err)
{
    return state_require_current(&call->server->state, err) < 0 ? -1 : access_authorize(call, err);
}

/* Reading the request */

static bool is_large(const struct call *call)
{
    if (call->route->relays)
        return relay_git_classify(call) == GIT_PUSH;
    return call->route->digest || input_is_large(call);
}

static int run_read_handler(struct call *call, struct error *err)
{
    const struct route *route = call->route;
    if (route->read && route->read(call, err) < 0)
        return -1;
    /* So that agents' listings cannot keep an admin from seeing what they do. */
    if (route->lookup && call->bearer && !call_scope(call))
        call->job.urgent = true;
    if (!route->relays && (!call->until || route->urgent))
        return 0;
    bool is_vital = route->access == ACCESS_LEASE;
    return http_hold(call->exchange, is_vital ? HTTP_HOLD_VITAL : HTTP_HOLD_ORDINARY, err);
}

/* Of a large request, it only checks the caller. */
static int read_small(struct call *call, struct error *err)
{
    READING(&call->server->state);
    if ((call_dialect(call)->prepare && call_dialect(call)->prepare(call, err) < 0) ||
        state_require_current(&call->server->state, err) < 0)
        return -1;
    if (access_identify(call, err) < 0 || access_authorize(call, err) < 0) {
        struct error ignored;
        throttle_failure(call, err);
        /* Recording a body costs the writer time, and a dead token cannot be stopped again. */
        if (observe_audits_refusal(call) && !is_large(call) && input_read(call, &ignored) < 0)
            json_free(&call->body);
        return -1;
    }
    if (throttle_caller(call, err) < 0)
        return -1;
    if (is_large(call))
        return 0;
    return input_read(call, err) < 0 ? -1 : run_read_handler(call, err);
}

/* A large body is parsed with no lock held, and no other connection kept waiting. */

static bool large_body_is_due(const struct call *call)
{
    return !call->job.failed && is_large(call);
}

static int read_large(struct job *job, struct error *err)
{
    struct call *call = job->context;
    if (input_read(call, err) < 0 || (call->route->digest && call->route->digest(call, err) < 0))
        return -1;
    READING(&call->server->state);
    return authorize(call, err) < 0 ? -1 : run_read_handler(call, err);
}

static void submit_large_body(struct call *call)
{
    enum background_lane lane = call_is_trusted(call) ? LANE_TRUSTED_BODIES : LANE_LARGE_BODIES;
    background_jobs_submit(call->server->background_jobs, lane, &call->job);
}

/* Lookups and background jobs */

/* `scope` may be NULL. */
static int authorize_unlocked(struct call *call, const char **scope, struct error *err)
{
    READING(&call->server->state);
    if (authorize(call, err) < 0)
        return -1;
    if (scope && call->bearer)
        *scope = call_scope(call);
    call->bearer = NULL;
    return 0;
}

static bool lookup_is_due(const struct call *call)
{
    return call->route->lookup && is_open(call);
}

static int run_lookup_handler(void *context, struct error *err)
{
    struct call *call = context;
    struct lookup lookup = {.store = call->server->reader};
    return authorize_unlocked(call, &lookup.scope, err) < 0
               ? -1
               : call->route->lookup(call, lookup, err);
}

static int look_up(struct job *job, struct error *err)
{
    struct call *call = job->context;
    const struct server *server = call->server;
    if (state_require_current(&server->state, err) < 0 ||
        store_read(server->reader, run_lookup_handler, call, err) < 0 ||
        state_await_read(&server->state, server->reader, err) < 0)
        return -1;
    /* What was read may have been written after the caller's revocation. */
    return authorize_unlocked(call, NULL, err);
}

static void submit_lookup(struct call *call)
{
    background_jobs_submit(call->server->background_jobs, LANE_READER, &call->job);
}

static bool background_job_is_due(const struct call *call)
{
    return call->route->background_job && is_open(call);
}

static int run_background_job(struct job *job, struct error *err)
{
    struct call *call = job->context;
    return authorize_unlocked(call, NULL, err) < 0 ? -1 : call->route->background_job(call, err);
}

static void submit_background_job(struct call *call)
{
    background_jobs_submit(call->server->background_jobs, LANE_LONG_WORK, &call->job);
}

/* Writing. A call that has failed comes here too, for the record of its refusal. */

static bool write_is_due(const struct call *call)
{
    return call->job.failed ? observe_audits_refusal(call) : call->route->write && is_open(call);
}

static int run_write_handler(struct job *job, struct error *err)
{
    struct call *call = job->context;
    return job->failed || access_authorize(call, err) < 0 ? -1 : call->route->write(call, err);
}

static void submit_write(struct call *call)
{
    call->progress.submitted_ms = clock_steady_ms();
    writer_submit(call->server->writer, &call->job);
}

/* Waiting */

static bool wait_is_due(const struct call *call)
{
    return !call->job.failed && call->until;
}

static bool poll_call(void *context, bool last)
{
    struct call *call = context;
    call->now_s = state_see_time(&call->server->state, clock_now_s());
    call->bearer = NULL;
    if (!call->reply && state_require_current(&call->server->state, &call->job.err) < 0)
        call->job.failed = true;
    else if (!call->until(call, last))
        return false;
    call->until = NULL;
    advance(call, is_open(call) ? STAGE_LOOKUP : STAGES);
    return true;
}

static void submit_wait(struct call *call)
{
    call->waiter.poll = poll_call;
    call->waiter.context = call;
    waiters_add(call->server->waiters, &call->waiter);
}

/* The order of it all */

static void end_stage(struct job *job)
{
    struct call *call = job->context;
    struct call_progress *progress = &call->progress;
    sem_t *passed = TAKE(progress->passed);
    if (progress->stage == STAGE_WRITE)
        metrics_note_write(&call->server->metrics, clock_steady_ms() - progress->submitted_ms);
    advance(call, progress->stage + 1);
    if (passed)
        sem_post(passed);
}

/* Parsed, a body can be 80 times its size. So the next one waits, and this thread frees it. */
static void end_large_body(struct job *job)
{
    struct call *call = job->context;
    if (!lookup_is_due(call) && !write_is_due(call)) {
        end_stage(job);
        return;
    }
    CLEANUP(json_free) __attribute__((unused)) json_t *body = json_incref(call->body);
    sem_t passed;
    sem_init(&passed, 0, 0);
    call->progress.passed = &passed;
    advance(call, STAGE_LOOKUP);
    while (sem_wait(&passed) < 0)
        continue;
    sem_destroy(&passed);
}

static const struct call_stage {
    bool (*is_due)(const struct call *call);
    void (*submit)(struct call *call); /* to the thread that calls the other two */
    int (*run)(struct job *job, struct error *err);
    void (*done)(struct job *job);
} stages[STAGES] = {
    [STAGE_LARGE_BODY] = {large_body_is_due, submit_large_body, read_large, end_large_body},
    [STAGE_LOOKUP] = {lookup_is_due, submit_lookup, look_up, end_stage},
    [STAGE_BACKGROUND_JOB] = {background_job_is_due, submit_background_job, run_background_job,
                              end_stage},
    [STAGE_WRITE] = {write_is_due, submit_write, run_write_handler, end_stage},
    [STAGE_WAIT] = {wait_is_due, submit_wait, NULL, NULL},
};

static void send_outcome(struct call *call)
{
    if (call->job.failed && call_dialect(call)->refuse) {
        call_dialect(call)->refuse(call);
    } else if (call->job.failed) {
        problem_reply(call->exchange, &call->job.err, call->problem);
    } else if (call->respond) {
        call->respond(call);
    } else {
        call_respond_json(call);
    }
}

static void advance(struct call *call, size_t first)
{
    size_t at = first;
    while (at < STAGES && !stages[at].is_due(call))
        at++;
    if (at < STAGES && http_defer(call->exchange)) {
        call->progress.stage = at;
        call->job.run = stages[at].run;
        call->job.done = stages[at].done;
        stages[at].submit(call);
        return;
    }
    if (at < STAGES) {
        error_format(&call->job.err, ERR_UNREACHABLE, "the server is stopping; try again");
        call->job.failed = true;
    }
    observe_call(call);
    send_outcome(call);
    call_free(&call);
}

static void refuse(struct exchange *exchange, const struct error *why)
{
    problem_reply(exchange, why, NULL);
}

static void serve_page(struct exchange *exchange)
{
    if (pages_serve(exchange))
        return;
    CLEANUP(buf_done) struct buf methods = {0};
    route_methods(http_path(exchange), &methods);
    problem_reply_no_route(exchange, buf_text(&methods));
}

static void handle(void *server, struct exchange *exchange)
{
    CLEANUP(call_free) struct call *call = route_call(server, exchange);
    struct job *job = &call->job;
    if (origin_check(exchange, &job->err) < 0) {
        refuse(exchange, &job->err);
    } else if (!call->route) {
        serve_page(exchange);
    } else {
        job->refused = observe_refusal;
        job->context = call;
        job->alone = call->route->alone;
        job->failed = read_small(call, &job->err) < 0;
        job->urgent = (job->urgent || call->route->urgent) && !job->failed;
        advance(TAKE(call), STAGE_LARGE_BODY);
    }
}

struct http_handler api_handler(struct server *server)
{
    observe_start(&server->metrics);
    return (struct http_handler){body_limit_of_request, body_limit_of_all, handle, refuse, server};
}
