#include "server/api/observe.h"

#include "server/api/routes.h"

void observe_start(struct metrics *metrics)
{
    for (const struct route *route; (route = route_at(metrics->route_count));)
        metrics->routes[metrics->route_count++] = (struct route_label){route->method, route->path};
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
                         call->route->path, "outcome", metrics_outcome_name(outcome), "actor",
                         json_bytes(call->actor), "token", json_bytes(call->token)));
}
