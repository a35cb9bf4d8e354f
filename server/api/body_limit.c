#include "server/api/body_limit.h"

#include "base/alloc.h"
#include "server/api/access.h"
#include "server/api/routes.h"

#define BODY_MAX_BYTES ((size_t)1 << 20)

/* Of all large bodies together. Those of admins and executors find room when others have none. */
#define BULK_MAX_BYTES ((size_t)256 << 20)
#define TRUSTED_BULK_MAX_BYTES (BULK_MAX_BYTES + 2 * (size_t)POLICY_MAX_BYTES)

static bool has_likely_caller(struct call *call)
{
    READING(&call->server->state);
    return call->route && call->route->access != ACCESS_PUBLIC && access_is_likely(call);
}

/* Only a caller who may use a route gets its larger limit. */
size_t body_limit_of_request(void *server, struct exchange *exchange)
{
    CLEANUP(string_free) char *id = NULL;
    const struct route *route = route_find(http_method(exchange), http_path(exchange), &id);
    if (!route || !route->max_body_bytes)
        return BODY_MAX_BYTES;
    CLEANUP(call_free) struct call *call = route_call(server, exchange);
    return has_likely_caller(call) ? route->max_body_bytes : BODY_MAX_BYTES;
}

size_t body_limit_of_all(void *server, struct exchange *exchange)
{
    CLEANUP(call_free) struct call *call = route_call(server, exchange);
    if (!has_likely_caller(call))
        return 0;
    return call_is_trusted(call) ? TRUSTED_BULK_MAX_BYTES : BULK_MAX_BYTES;
}
