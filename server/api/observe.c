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

/* Bad input is no refusal, and a forged token names nobody to record. */
bool observe_audits_refusal(const struct call *call)
{
    enum error_code code = call->job.err.code;
    return call->route->refusal && call->token && !call->job.rehearsal &&
           (code == ERR_EXPIRED || code == ERR_REVOKED || code == ERR_DENIED ||
            code == ERR_NEEDS_APPROVAL || code == ERR_OVER_BUDGET || code == ERR_CONFLICT);
}

/* Tokens that have left memory count as one tree, or each would get a tree's share of the log. */
static const char *root_of_caller(const struct call *call)
{
    const struct token_entry *entry = table_find(&call->server->state.tokens_by_id, call->token);
    while (entry && entry->parent)
        entry = entry->parent;
    return entry ? entry->row.id : "expired";
}

int observe_refusal(struct job *job, struct error *err)
{
    struct call *call = job->context;
    if (!observe_audits_refusal(call))
        return 0;
    CLEANUP(json_free) json_t *detail = json_object();
    json_put(detail, "code", json_bytes(error_code_name(job->err.code)));
    json_put(detail, "reason", json_bytes(job->err.message));
    json_put(detail, "request", call->body ? json_incref(call->body) : json_null());
    if (!flood_admit(&call->server->audit_maintenance.flood, root_of_caller(call), call->actor,
                     detail))
        return 0;
    struct author author = call_author(call);
    return audit_write(call->server->store, &author, call->route->refusal, call->id, TAKE(detail),
                       err);
}
