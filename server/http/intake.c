#include "server/http/intake.h"

#include <string.h>

#include "base/alloc.h"
#include "server/http/head.h"

/* A client that is still sending cannot read a refusal, so this much excess is read and dropped. */
#define MAX_DISCARD_BYTES ((size_t)16 << 20)

static enum MHD_Result send_response(struct exchange *exchange)
{
    return MHD_queue_response(exchange->socket, exchange->status, exchange->response);
}

static enum MHD_Result refuse_size(struct exchange *exchange)
{
    struct error why;
    error_format(&why, ERR_TOO_LARGE, "the request body exceeds the limit of %zu MiB",
                 exchange->body_limit >> 20);
    http_refuse(exchange, &why);
    return send_response(exchange);
}

static enum MHD_Result refuse_for_now(struct exchange *exchange)
{
    struct error why;
    error_format(&why, ERR_UNREACHABLE,
                 "large requests already hold the limit of %zu MiB; try again",
                 exchange->bulk_limit >> 20);
    http_refuse(exchange, &why);
    return send_response(exchange);
}

/* A reply at this stage makes the library close the connection, so only refusals get one. */
static enum MHD_Result receive_head(struct exchange *exchange)
{
    const struct http_handler *handler = &exchange->http->handler;
    struct error why;
    int64_t length = 0;
    if (head_check(exchange->socket, &length, &why) < 0) {
        http_refuse(exchange, &why);
        return send_response(exchange);
    }
    exchange->body_limit = handler->body_limit(handler->context, exchange);
    if ((uint64_t)length <= exchange->body_limit)
        return MHD_YES;
    bool refuse_now = http_header(exchange, "Expect") ||
                      (uint64_t)length > exchange->body_limit + MAX_DISCARD_BYTES;
    return refuse_now ? refuse_size(exchange) : MHD_YES;
}

/* Large bodies together may hold only so much memory, and never keep an ordinary one out. */
static bool find_room(struct exchange *exchange, size_t len)
{
    struct http *http = exchange->http;
    if (exchange->received <= HTTP_ORDINARY_BODY_BYTES)
        return true;
    if (exchange->bulk_bytes == 0)
        exchange->bulk_limit = http->handler.bulk_limit(http->handler.context, exchange);
    exchange->bulk_bytes += len;
    return atomic_fetch_add(&http->bulk_bytes, len) + len <= exchange->bulk_limit;
}

static enum MHD_Result receive_body(struct exchange *exchange, const char *data, size_t len)
{
    exchange->received += len;
    exchange->dropped =
        exchange->dropped || exchange->received > exchange->body_limit || !find_room(exchange, len);
    if (exchange->dropped)
        exchange_drop_body(exchange);
    else
        buf_add(&exchange->body, data, len);
    return exchange->received <= exchange->body_limit + MAX_DISCARD_BYTES ? MHD_YES : MHD_NO;
}

/* Only here is the query to be had as it was sent. */
void *intake_begin(void *worker, const char *target, struct MHD_Connection *socket)
{
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(socket, MHD_CONNECTION_INFO_SOCKET_CONTEXT);
    struct exchange *exchange = xcalloc(1, sizeof(*exchange));
    *exchange = (struct exchange){((struct http_worker *)worker)->http, worker, socket,
                                  info->socket_context,
                                  .query = target ? xstrdup_optional(strchr(target, '?')) : NULL};
    return exchange;
}

enum MHD_Result intake_continue(void *worker, struct MHD_Connection *socket, const char *path,
                                const char *method, const char *version, const char *data,
                                size_t *data_len, void **state)
{
    (void)socket;
    (void)version;
    struct http *http = ((struct http_worker *)worker)->http;
    struct exchange *exchange = *state;
    if (!exchange->method) {
        exchange->method = method;
        exchange->path = path;
        return receive_head(exchange);
    }
    if (*data_len > 0) {
        size_t len = *data_len;
        *data_len = 0;
        return receive_body(exchange, data, len);
    }
    if (exchange->deferred)
        return send_response(exchange);
    if (exchange->received > exchange->body_limit)
        return refuse_size(exchange);
    if (exchange->dropped && exchange->bulk_limit > 0)
        return refuse_for_now(exchange);

    http->handler.handle(http->handler.context, exchange);
    return exchange->deferred ? MHD_YES : send_response(exchange);
}

void intake_end(void *worker, struct MHD_Connection *socket, void **state,
                enum MHD_RequestTerminationCode code)
{
    (void)socket;
    (void)code;
    struct http *http = ((struct http_worker *)worker)->http;
    struct exchange *exchange = TAKE(*state);
    if (!exchange)
        return;
    connection_start_clock(&http->connections, exchange->connection);
    if (exchange->stream)
        stream_leave(exchange->stream);
    exchange_free(exchange);
}
