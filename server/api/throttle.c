#include "server/api/throttle.h"

#include <inttypes.h>

#include "base/alloc.h"

static int refuse(struct call *call, int64_t wait_ms, const char *cause, struct error *err)
{
    int64_t wait_s = (wait_ms + 999) / 1000;
    CLEANUP(string_free) char *seconds = xasprintf("%" PRId64, wait_s);
    http_add_header(call->exchange, "Retry-After", seconds);
    json_free(&call->problem);
    call->problem = json_pack("{s:I}", "retry_after", (json_int_t)wait_s);
    return error_set(err, ERR_RATE_LIMITED, "%s; try again in %s s", cause, seconds);
}

int throttle_caller(struct call *call, struct error *err)
{
    struct rate_limiter *limiter = call->server->token_limiter;
    int64_t wait_ms =
        limiter && call->token && !call->route->urgent ? limiter_take(limiter, call->token) : 0;
    return wait_ms ? refuse(call, wait_ms, "this token is past the server's --rate-limit", err) : 0;
}

void throttle_failure(struct call *call, struct error *err)
{
    struct rate_limiter *limiter = call->server->failure_limiter;
    if (!limiter || err->code == ERR_NO_TOKEN)
        return;
    /* A genuine token has its own count, so that a neighbour cannot keep its refusals unaudited. */
    CLEANUP(string_free) char *peer = call->token ? NULL : http_peer(call->exchange);
    int64_t wait_ms = limiter_take(limiter, call->token ? call->token : peer);
    if (wait_ms == 0)
        return;
    CLEANUP(string_free) char *cause = xasprintf("%s\n  that has happened too often", err->message);
    refuse(call, wait_ms, cause, err);
}
