#include "server/api/input.h"

#include <string.h>

#include "base/alloc.h"

#define SMALL_BODY_BYTES ((size_t)16 << 10)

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
    if (!known || !list_contains(known, name))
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
