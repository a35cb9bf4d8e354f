#include "server/api/input.h"

#include <string.h>

#include "base/alloc.h"
#include "server/api/access.h"
#include "server/api/routes.h"

#define SMALL_BODY_BYTES ((size_t)16 << 10)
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
size_t input_body_limit(void *server, struct exchange *exchange)
{
    CLEANUP(string_free) char *id = NULL;
    const struct route *route = route_find(http_method(exchange), http_path(exchange), &id);
    if (!route || !route->max_body_bytes)
        return BODY_MAX_BYTES;
    CLEANUP(call_free) struct call *call = call_new(server, exchange);
    return has_likely_caller(call) ? route->max_body_bytes : BODY_MAX_BYTES;
}

size_t input_bulk_limit(void *server, struct exchange *exchange)
{
    CLEANUP(call_free) struct call *call = call_new(server, exchange);
    if (!has_likely_caller(call))
        return 0;
    return call_is_trusted(call) ? TRUSTED_BULK_MAX_BYTES : BULK_MAX_BYTES;
}

bool input_is_large(const struct call *call)
{
    return http_body(call->exchange).len > SMALL_BODY_BYTES;
}

int input_require_kept(const struct call *call, struct error *err)
{
    if (!http_body_is_dropped(call->exchange))
        return 0;
    return error_set(err, ERR_TOO_LARGE,
                     "without a token in its Authorization header, a request's body is limited to "
                     "%zu KiB",
                     HTTP_ORDINARY_BODY_BYTES >> 10);
}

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

int input_read(struct call *call, struct error *err)
{
    if (input_require_kept(call, err) < 0)
        return -1;
    if (call_dialect(call)->read_body)
        return call_dialect(call)->read_body(call, err);
    struct span text = http_body(call->exchange);
    if (call->route->relays)
        return 0;
    if (http_query(call->exchange, add_parameter, call, err) < 0 ||
        json_check_bulk(text, err) < 0 ||
        json_parse(text.len ? text : span_of("{}"), &call->body, err) < 0)
        return -1;
    return json_expect_keys(call->body, call->route->fields ? call->route->fields : LIST(NULL),
                            err);
}
