#include "server/api/observe.h"

#include <inttypes.h>

#include "base/version.h"
#include "server/api/routes.h"

static const char *outcome_name(size_t outcome)
{
    return outcome ? error_code_name((enum error_code)(outcome - 1)) : "ok";
}

void observe_call(const struct call *call)
{
    struct server *server = call->server;
    size_t outcome = call->job.failed ? (size_t)call->job.err.code + 1 : 0;
    if (outcome < METRICS_MAX_OUTCOMES)
        metrics_add(&server->metrics.calls[route_number(call->route)][outcome], 1);
    if (!server->options.log_requests)
        return;
    /* The route and not the path, which is the caller's text and may hold anything. */
    log_fields("request",
               json_pack("{s:s, s:s, s:s, s:o, s:o}", "method", call->route->method, "route",
                         call->route->path, "outcome", outcome_name(outcome), "actor",
                         json_bytes(call->actor), "token", json_bytes(call->token)));
}

static void format_calls(const struct metrics *metrics, struct buf *out)
{
    metrics_describe(out, "requests_total", "counter", "Calls, by route and by error code or ok.");
    const struct route *route = NULL;
    for (size_t i = 0; (route = route_at(i)); i++) {
        for (size_t outcome = 0; outcome < METRICS_MAX_OUTCOMES; outcome++) {
            uint64_t count = metrics->calls[i][outcome];
            if (count > 0 || outcome == 0)
                buf_printf(out,
                           "writ_requests_total{method=\"%s\",route=\"%s\",outcome=\"%s\"} %" PRIu64
                           "\n",
                           route->method, route->path, outcome_name(outcome), count);
        }
    }
}

static void format_state(const struct server *server, struct buf *out)
{
    const struct state *state = &server->state;
    int64_t pending = 0;
    for (size_t i = 0; i < state->approvals.count; i++)
        pending += state->approvals.items[i]->state == APPROVAL_PENDING;
    metrics_describe(out, "build_info", "gauge", "The server's version.");
    buf_add_text(out, "writ_build_info{version=\"" WRIT_VERSION "\"} 1\n");
    metrics_gauge(out, "start_time_seconds", "When the server started.", server->started_s);
    metrics_gauge(out, "policy_version", "The policy in force.", policy_version(state->policy));
    metrics_gauge(out, "tokens", "Unexpired tokens, revoked ones included.",
                  (int64_t)state->tokens_by_id.count);
    metrics_gauge(out, "runs", "Runs that have not ended.", (int64_t)state->run_count);
    metrics_gauge(out, "pending_approvals", "Asks that wait for an answer.", pending);
}

static void send_metrics(struct call *call)
{
    struct http_response response = {200,
                                     .content_type = "text/plain; version=0.0.4; charset=utf-8"};
    format_calls(&call->server->metrics, &response.body);
    metrics_format_checks(&call->server->metrics, &response.body);
    metrics_format_writes(&call->server->metrics, &response.body);
    {
        READING(&call->server->state);
        format_state(call->server, &response.body);
    }
    http_reply(call->exchange, &response);
}

int observe_metrics(struct call *call, struct error *err)
{
    if (http_label(call->exchange))
        return error_set(err, ERR_DENIED, "a connection from inside a sandbox gets no metrics");
    call->respond = send_metrics;
    return 0;
}
