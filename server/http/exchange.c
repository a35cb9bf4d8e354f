#include "server/http/exchange.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "server/http/head.h"
#include "server/http/listener.h"

const char *http_method(const struct exchange *exchange)
{
    return exchange->method;
}

const char *http_path(const struct exchange *exchange)
{
    return exchange->path;
}

const char *http_raw_query(const struct exchange *exchange)
{
    return exchange->query ? exchange->query : "";
}

const char *http_header(const struct exchange *exchange, const char *name)
{
    return MHD_lookup_connection_value(exchange->socket, MHD_HEADER_KIND, name);
}

static enum MHD_Result add_header(void *list, enum MHD_ValueKind kind, const char *name,
                                  const char *value)
{
    (void)kind;
    strings_add(list, name);
    strings_add(list, value ? value : "");
    return MHD_YES;
}

void http_headers(const struct exchange *exchange, struct strings *out)
{
    MHD_get_connection_values(exchange->socket, MHD_HEADER_KIND, add_header, out);
}

struct span http_body(const struct exchange *exchange)
{
    return buf_span(&exchange->body);
}

bool http_body_is_dropped(const struct exchange *exchange)
{
    return exchange->dropped;
}

struct buf http_take_body(struct exchange *exchange)
{
    struct buf body = exchange->body;
    exchange->body = (struct buf){0};
    return body;
}

int http_query(const struct exchange *exchange,
               int (*visit)(void *context, const char *name, const char *value, struct error *err),
               void *context, struct error *err)
{
    return head_query(exchange->socket, visit, context, err);
}

const char *http_label(const struct exchange *exchange)
{
    return exchange->connection->label;
}

void http_set_label(struct exchange *exchange, const char *label)
{
    free(exchange->connection->label);
    exchange->connection->label = xstrdup(label);
}

bool exchange_park(struct exchange *exchange)
{
    struct http *http = exchange->http;
    /* Counted before the test, so that a server that stops cannot miss it. */
    http->parked++;
    if (http->stopping) {
        http->parked--;
        return false;
    }
    connection_stop_clock(&http->connections, exchange->connection);
    MHD_suspend_connection(exchange->socket);
    return true;
}

void exchange_resume(struct exchange *exchange)
{
    struct http *http = exchange->http;
    struct http_worker *worker = exchange->worker;
    connection_start_clock(&http->connections, exchange->connection);
    MHD_resume_connection(exchange->socket);
    worker_wake(worker);
    http->parked--;
}

bool http_defer(struct exchange *exchange)
{
    if (exchange->deferred)
        return true;
    exchange->deferred = exchange_park(exchange);
    exchange->http->unsent += exchange->deferred;
    return exchange->deferred;
}

int http_hold(struct exchange *exchange, enum http_hold kind, struct error *err)
{
    struct http *http = exchange->http;
    size_t eighth = http->connections.capacity / 8;
    size_t ordinary = MIN(http->held[HTTP_HOLD_ORDINARY], eighth);
    size_t share = kind == HTTP_HOLD_VITAL ? 7 * eighth - ordinary : eighth;
    exchange->held = &http->held[kind];
    if (++*exchange->held <= share)
        return 0;
    --*TAKE(exchange->held);
    return error_set(err, ERR_UNREACHABLE,
                     "the server holds its limit of %zu such requests open; try again", share);
}

char *http_peer(const struct exchange *exchange)
{
    return listener_name_peer(exchange->connection->fd);
}

enum http_transport transport_of(struct MHD_Connection *socket)
{
    const union MHD_ConnectionInfo *peer =
        MHD_get_connection_info(socket, MHD_CONNECTION_INFO_CLIENT_ADDRESS);
    if (peer && peer->client_addr && peer->client_addr->sa_family == AF_UNIX)
        return HTTP_UNIX;
    return MHD_get_connection_info(socket, MHD_CONNECTION_INFO_GNUTLS_SESSION) ? HTTP_TLS
                                                                               : HTTP_TCP;
}

enum http_transport http_transport(const struct exchange *exchange)
{
    return transport_of(exchange->socket);
}

bool http_is_abandoned(const struct exchange *exchange)
{
    return poll(&(struct pollfd){exchange->connection->fd, POLLRDHUP, 0}, 1, 0) > 0;
}

void http_add_header(struct exchange *exchange, const char *name, const char *value)
{
    strings_add(&exchange->headers, name);
    strings_add(&exchange->headers, value);
}

void exchange_respond(struct exchange *exchange, unsigned status, struct MHD_Response *response)
{
    if (!response)
        abort();
    /* The library leaves out a header that has a line break or is empty. */
    char **headers = exchange->headers.items;
    for (size_t i = 0; i < exchange->headers.count; i += 2)
        MHD_add_response_header(response, headers[i], headers[i + 1]);
    MHD_add_response_header(response, "Cache-Control", "no-store");
    exchange->status = status;
    exchange->response = response;
    if (exchange->deferred)
        exchange_resume(exchange);
}

void http_reply(struct exchange *exchange, struct http_response *response)
{
    size_t len = response->body.len;
    struct MHD_Response *built =
        MHD_create_response_from_buffer(len, buf_take(&response->body), MHD_RESPMEM_MUST_FREE);
    if (built && response->content_type)
        MHD_add_response_header(built, "Content-Type", response->content_type);
    exchange_respond(exchange, response->status, built);
}

void http_refuse(struct exchange *exchange, const struct error *why)
{
    exchange->http->handler.refuse(exchange, why);
}

void exchange_drop_body(struct exchange *exchange)
{
    if (exchange->bulk_bytes > 0)
        exchange->http->bulk_bytes -= exchange->bulk_bytes;
    exchange->bulk_bytes = 0;
    buf_done(&exchange->body);
}

void exchange_free(struct exchange *exchange)
{
    exchange_drop_body(exchange);
    if (exchange->held)
        --*exchange->held;
    exchange->http->unsent -= exchange->deferred;
    if (exchange->response)
        MHD_destroy_response(exchange->response);
    strings_done(&exchange->headers);
    free(exchange->query);
    free(exchange);
}
