#include "server/api/api.h"

#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "server/api/access.h"
#include "server/api/observe.h"
#include "server/api/origin.h"
#include "server/api/problem.h"
#include "server/api/routes.h"
#include "server/api/throttle.h"
#include "server/console/pages.h"
#include "server/errands.h"

#define BODY_MAX_BYTES ((size_t)1 << 20)

/* Recording a body costs the writer time, and a revoked token cannot be stopped a second time. */
#define DEAD_BODY_MAX_BYTES ((size_t)16 << 10)

static struct call *call_new(struct server *server, struct exchange *exchange)
{
    struct call *call = xcalloc(1, sizeof(*call));
    call->server = server;
    call->exchange = exchange;
    call->route = route_find(http_method(exchange), http_path(exchange), &call->id);
    return call;
}

static const struct dialect *dialect_of(const struct call *call)
{
    static const struct dialect our_own = {0};
    return call->route->dialect ? call->route->dialect : &our_own;
}

/* Sends the outcome and frees the call. */
static void answer(struct call *call)
{
    observe_call(call);
    if (call->job.failed && dialect_of(call)->refuse) {
        dialect_of(call)->refuse(call);
    } else if (call->job.failed) {
        problem_reply(call->exchange, &call->job.err, call->problem);
    } else if (call->respond) {
        call->respond(call);
    } else {
        struct http_response response = {.status = call->status ? call->status : 200,
                                         .content_type = "application/json"};
        if (call->etag[0])
            http_add_header(call->exchange, "ETag", call->etag);
        if (call->reply)
            json_write(&response.body, call->reply);
        else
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
    call->now_s = clock_now_s();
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

/* On the errands' thread */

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

/* On a pool thread */

static int add_parameter(void *context, const char *name, const char *value, struct error *err)
{
    struct call *call = context;
    const char *const *known = call->route->parameters;
    while (known && *known && strcmp(*known, name) != 0)
        known++;
    if (!known || !*known)
        return error_set(err, ERR_USAGE, "unknown query parameter \"%.100s\"", name);
    if (json_object_get(call->query, name))
        return error_set(err, ERR_USAGE, "the query has \"%s\" twice", name);
    if (!call->query)
        call->query = json_object();
    if (value[0])
        json_put(call->query, name, json_bytes(value));
    return 0;
}

static int read_input(struct call *call, struct error *err)
{
    if (dialect_of(call)->read_body)
        return dialect_of(call)->read_body(call, err);
    struct span text = http_body(call->exchange);
    if (call->route->relays)
        return 0;
    if (http_query(call->exchange, add_parameter, call, err) < 0 ||
        json_parse(text.len ? text : span_of("{}"), &call->body, err) < 0)
        return -1;
    return json_expect_keys(call->body, call->route->fields ? call->route->fields : LIST(NULL),
                            err);
}

static int read_stage(struct call *call, struct error *err)
{
    READING(&call->server->state);
    if ((dialect_of(call)->prepare && dialect_of(call)->prepare(call, err) < 0) ||
        state_require_current(&call->server->state, err) < 0)
        return -1;
    if (access_identify(call, err) < 0 || access_authorize(call, err) < 0) {
        struct error ignored;
        throttle_failure(call, err);
        if (refusal_is_kept(call) && http_body(call->exchange).len <= DEAD_BODY_MAX_BYTES &&
            read_input(call, &ignored) < 0)
            json_free(&call->body);
        return -1;
    }
    if (throttle_caller(call, err) < 0 || read_input(call, err) < 0)
        return -1;
    return call->route->read ? call->route->read(call, err) : 0;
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
    job->run = write_stage;
    job->refused = audit_refusal;
    job->done = answer_or_wait;
    job->context = call;
    job->alone = call->route->alone;
    job->failed = read_stage(call, &job->err) < 0;

    bool waits = !job->failed && call->until;
    bool writes = job->failed ? refusal_is_kept(call) : call->route->write && !call->reply;
    bool runs_errand = !job->failed && call->route->errand;
    if (!waits && !writes && !runs_errand) {
        answer(call);
    } else if (!http_defer(exchange)) {
        error_format(&job->err, ERR_UNREACHABLE, "the server is stopping; try again");
        job->failed = true;
        answer(call);
    } else if (waits) {
        answer_or_wait(job);
    } else if (runs_errand) {
        job->run = errand_stage;
        errands_submit(call->server->errands, job);
    } else {
        submit(call);
    }
}

/* Only a caller who may use a route gets its larger limit. */
static size_t body_limit(void *context, struct exchange *exchange)
{
    CLEANUP(string_free) char *id = NULL;
    const struct route *route = route_find(http_method(exchange), http_path(exchange), &id);
    if (!route || !route->max_body_bytes)
        return BODY_MAX_BYTES;
    CLEANUP(call_free) struct call *call = call_new(context, exchange);
    READING(&call->server->state);
    return access_is_likely(call) ? route->max_body_bytes : BODY_MAX_BYTES;
}

static void refuse(struct exchange *exchange, const struct error *why)
{
    problem_reply(exchange, why, NULL);
}

struct http_handler api_handler(struct server *server)
{
    return (struct http_handler){body_limit, handle, refuse, server};
}
