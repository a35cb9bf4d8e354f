/* The page of metrics that Prometheus scrapes. */
#include <inttypes.h>

#include "base/version.h"
#include "server/api/routes.h"

static void format_calls(const struct metrics *metrics, struct buf *out)
{
    metrics_describe(out, "requests_total", "counter", "Calls, by route and by error code or ok.");
    for (size_t i = 0; i < metrics->route_count; i++) {
        const struct route_label *route = &metrics->routes[i];
        for (size_t outcome = 0; outcome < METRICS_MAX_OUTCOMES; outcome++) {
            uint64_t count = metrics->calls[i][outcome];
            if (count > 0 || outcome == 0)
                buf_printf(out,
                           "writ_requests_total{method=\"%s\",route=\"%s\",outcome=\"%s\"} %" PRIu64
                           "\n",
                           route->method, route->path, metrics_outcome_name(outcome), count);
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
                  (int64_t)table_count(&state->tokens_by_id));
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

int scrape_metrics(struct call *call, struct error *err)
{
    if (http_label(call->exchange))
        return error_set(err, ERR_DENIED, "a connection from inside a sandbox gets no metrics");
    call->respond = send_metrics;
    return 0;
}
