#include "server/api/api.h"

#include "base/clock.h"
#include "server/api/access.h"
#include "server/api/input.h"
#include "server/api/observe.h"
#include "server/api/origin.h"
#include "server/api/problem.h"
#include "server/api/routes.h"
#include "server/api/runs/relay_git.h"
#include "server/api/throttle.h"
#include "server/console/pages.h"
#include "server/threads/background_jobs.h"

/* Sends the outcome and frees the call. */
static void answer(struct call *call)
{
    observe_call(call);
    if (call->job.failed && call_dialect(call)->refuse) {
        call_dialect(call)->refuse(call);
    } else if (call->job.failed) {
        problem_reply(call->exchange, &call->job.err, call->problem);
    } else if (call->respond) {
        call->respond(call);
    } else {
        struct http_response response = {.status = call->status ? call->status : 200,
                                         .content_type = "application/json",
                                         .body = call->reply_text};
        call->reply_text = (struct buf){0};
        if (call->etag[0])
            http_add_header(call->exchange, "ETag", call->etag);
        if (call->reply)
            json_write(&response.body, call->reply);
        else if (response.body.len == 0)
            buf_add_text(&response.body, "{}");
        http_reply(call->exchange, &response);
    }
    call_free(&call);
}

static void submit(struct call *call)
{
    call->submitted_ms = clock_steady_ms();
    writer_submit(call->server->writer, &call->job);
}

/* On the waiters' thread */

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
    if (call->reply || call->job.failed)
        answer(call);
    else
        submit(call);
    return true;
}

static void answer_or_wait(struct job *job)
{
    struct call *call = job->context;
    if (call->submitted_ms)
        metrics_note_write(&call->server->metrics, clock_steady_ms() - call->submitted_ms);
    if (job->failed || !call->until) {
        answer(call);
        return;
    }
    call->waiter.poll = poll_call;
    call->waiter.context = call;
    waiters_add(call->server->waiters, &call->waiter);
}

/* On the writer's thread */

static void answer_and_tell(struct job *job)
{
    sem_t *written = TAKE(((struct call *)job->context)->written);
    job->done = answer_or_wait; /* for a call that waits, and comes to the writer again */
    answer_or_wait(job);
    sem_post(written);
}

static int write_stage(struct job *job, struct error *err)
{
    struct call *call = job->context;
    if (job->failed || access_authorize(call, err) < 0)
        return -1;
    return call->route->write(call, err);
}

/* Bad input is no refusal, and a forged token names nobody to record. */
static bool refusal_is_kept(const struct call *call)
{
    enum error_code code = call->job.err.code;
    return call->route->refusal && call->token && !call->job.rehearsal &&
           (code == ERR_EXPIRED || code == ERR_REVOKED || code == ERR_DENIED ||
            code == ERR_NEEDS_APPROVAL || code == ERR_OVER_BUDGET || code == ERR_CONFLICT);
}

/* Tokens that have left memory count as one tree, or each would get a tree's share of the log. */
static const char *root_of_caller(const struct call *call)
{
    const struct entry *entry = table_find(&call->server->state.tokens_by_id, call->token);
    while (entry && entry->parent)
        entry = entry->parent;
    return entry ? entry->row.id : "expired";
}

static int audit_refusal(struct job *job, struct error *err)
{
    struct call *call = job->context;
    if (!refusal_is_kept(call))
        return 0;
    CLEANUP(json_free) json_t *detail = json_object();
    json_put(detail, "code", json_bytes(error_code_name(job->err.code)));
    json_put(detail, "reason", json_bytes(job->err.message));
    json_put(detail, "request", call->body ? json_incref(call->body) : json_null());
    if (!flood_admit(&call->server->keeper.flood, root_of_caller(call), call->actor, detail))
        return 0;
    struct author author = call_author(call);
    return audit_write(call->server->store, &author, call->route->refusal, call->id, TAKE(detail),
                       err);
}

/* On the thread for long work */

static int authorize_again(struct call *call, struct error *err)
{
    READING(&call->server->state);
    return access_authorize(call, err);
}

static int errand_stage(struct job *job, struct error *err)
{
    struct call *call = job->context;
    if (authorize_again(call, err) < 0)
        return -1;
    call->bearer = NULL;
    return call->route->errand(call, err);
}

/* Once the request has been read */

static bool needs_writer(const struct call *call)
{
    return call->job.failed ? refusal_is_kept(call)
                            : call->route->write && !call->reply && !call->until;
}

static int find_room_to_wait(struct call *call, struct error *err)
{
    if (!call->route->relays && (!call->until || call->route->urgent))
        return 0;
    bool is_vital = call->route->access == ACCESS_LEASE;
    return http_hold(call->exchange, is_vital ? HTTP_HOLD_VITAL : HTTP_HOLD_ORDINARY, err);
}

static int read_stage(struct call *call, struct error *err)
{
    return call->route->read && call->route->read(call, err) < 0 ? -1
                                                                 : find_room_to_wait(call, err);
}

/* If the server is stopping, this answers the call. */
static bool defer(struct call *call)
{
    if (http_defer(call->exchange))
        return true;
    error_format(&call->job.err, ERR_UNREACHABLE, "the server is stopping; try again");
    call->job.failed = true;
    answer(call);
    return false;
}

static void dispatch(struct call *call)
{
    struct job *job = &call->job;
    job->run = write_stage;
    job->done = call->written ? answer_and_tell : answer_or_wait;
    bool waits = !job->failed && call->until;
    bool runs_errand = !job->failed && call->route->errand;
    if (!waits && !runs_errand && !needs_writer(call)) {
        answer(call);
    } else if (!defer(call)) {
        return;
    } else if (waits) {
        answer_or_wait(job);
    } else if (runs_errand) {
        job->run = errand_stage;
        background_jobs_submit(call->server->errands, LANE_LONG_WORK, job);
    } else {
        submit(call);
    }
}

/*
 * On a thread for large bodies, which are parsed with no lock held and no connection kept waiting
 */

static int read_large(struct job *job, struct error *err)
{
    struct call *call = job->context;
    if (input_read(call, err) < 0 || (call->route->digest && call->route->digest(call, err) < 0))
        return -1;
    READING(&call->server->state);
    if (state_require_current(&call->server->state, err) < 0 || access_authorize(call, err) < 0)
        return -1;
    return read_stage(call, err);
}

/* Parsed, a body can be 80 times its size. So the next one waits, and this thread frees it. */
static void dispatch_large(struct job *job)
{
    struct call *call = job->context;
    if (!needs_writer(call)) {
        dispatch(call);
        return;
    }
    CLEANUP(json_free) __attribute__((unused)) json_t *body = json_incref(call->body);
    sem_t written;
    sem_init(&written, 0, 0);
    call->written = &written;
    dispatch(call);
    while (sem_wait(&written) < 0)
        continue;
    sem_destroy(&written);
}

/* On a pool thread */

static bool is_large(const struct call *call)
{
    if (call->route->relays)
        return relay_git_classify(call) == GIT_PUSH;
    return call->route->digest || input_is_large(call);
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
        if (refusal_is_kept(call) && !is_large(call) && input_read(call, &ignored) < 0)
            json_free(&call->body);
        return -1;
    }
    if (throttle_caller(call, err) < 0)
        return -1;
    if (is_large(call) || (call->route->recall && call->route->recall(call)))
        return 0;
    return input_read(call, err) < 0 ? -1 : read_stage(call, err);
}

static void handle(void *context, struct exchange *exchange)
{
    struct call *call = call_new(context, exchange);
    bool foreign = origin_check(exchange, &call->job.err) < 0;
    if (foreign || !call->route) {
        if (foreign)
            problem_reply(exchange, &call->job.err, NULL);
        else if (!pages_serve(exchange))
            problem_reply_no_route(exchange);
        call_free(&call);
        return;
    }
    struct job *job = &call->job;
    job->refused = audit_refusal;
    job->context = call;
    job->alone = call->route->alone;
    job->failed = read_small(call, &job->err) < 0;
    job->urgent = call->route->urgent && !job->failed;
    if (job->failed || !is_large(call)) {
        dispatch(call);
    } else if (defer(call)) {
        job->run = read_large;
        job->done = dispatch_large;
        background_jobs_submit(call->server->errands,
                               call_is_trusted(call) ? LANE_TRUSTED_BODIES : LANE_LARGE_BODIES,
                               job);
    }
}

static void refuse(struct exchange *exchange, const struct error *why)
{
    problem_reply(exchange, why, NULL);
}

struct http_handler api_handler(struct server *server)
{
    return (struct http_handler){input_body_limit, input_bulk_limit, handle, refuse, server};
}
