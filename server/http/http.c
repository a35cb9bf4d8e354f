#include "server/http/http.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "server/http/connections.h"
#include "server/http/head.h"

#define MAX_THREADS 8
#define MAX_CONNECTIONS 65536
#define SPARE_DESCRIPTORS 64
#define FAREWELL_MS 1000

/* A client that is still sending cannot read a refusal, so this much excess is read and dropped. */
#define MAX_DISCARD_BYTES ((size_t)16 << 20)

struct http {
    struct http_handler handler;
    struct connections connections;
    struct MHD_Daemon **daemons;
    size_t daemon_count;
    atomic_bool stopping;
    atomic_size_t parked; /* suspended, which the library must not be stopped with */
    atomic_size_t unsent; /* deferred, and not yet written to the client */
};

struct exchange {
    struct http *http;
    struct MHD_Connection *socket;
    struct connection *connection;
    const char *method;
    const char *path;
    struct buf body;
    size_t body_limit;
    size_t received;
    bool deferred;
    unsigned status;
    struct MHD_Response *response;
};

const char *http_method(const struct exchange *exchange)
{
    return exchange->method;
}

const char *http_path(const struct exchange *exchange)
{
    return exchange->path;
}

const char *http_header(const struct exchange *exchange, const char *name)
{
    return MHD_lookup_connection_value(exchange->socket, MHD_HEADER_KIND, name);
}

struct span http_body(const struct exchange *exchange)
{
    return buf_span(&exchange->body);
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

bool http_defer(struct exchange *exchange)
{
    struct http *http = exchange->http;
    /* Counted before the test, so that drain() cannot miss it. */
    http->parked++;
    if (http->stopping) {
        http->parked--;
        return false;
    }
    http->unsent++;
    exchange->deferred = true;
    connection_stop_clock(exchange->connection);
    MHD_suspend_connection(exchange->socket);
    return true;
}

void http_reply(struct exchange *exchange, struct http_response *response)
{
    size_t len = response->body.len;
    struct MHD_Response *built =
        MHD_create_response_from_buffer(len, buf_take(&response->body), MHD_RESPMEM_MUST_FREE);
    if (!built)
        abort();
    MHD_add_response_header(built, "Content-Type", response->content_type);
    MHD_add_response_header(built, "Cache-Control", "no-store");
    if (response->header_name)
        MHD_add_response_header(built, response->header_name, response->header_value);
    exchange->status = response->status;
    exchange->response = built;
    if (!exchange->deferred)
        return;

    struct http *http = exchange->http; /* the exchange may be gone once it is resumed */
    connection_start_clock(&http->connections, exchange->connection);
    MHD_resume_connection(exchange->socket);
    http->parked--;
}

static enum MHD_Result send_response(struct exchange *exchange)
{
    return MHD_queue_response(exchange->socket, exchange->status, exchange->response);
}

static enum MHD_Result refuse_size(struct exchange *exchange)
{
    struct error why;
    error_format(&why, ERR_TOO_LARGE, "the request body exceeds the limit of %zu MiB",
                 exchange->body_limit >> 20);
    exchange->http->handler.refuse(exchange, &why);
    return send_response(exchange);
}

/* A reply at this stage makes the library close the connection, so only refusals get one. */
static enum MHD_Result receive_head(struct exchange *exchange)
{
    const struct http_handler *handler = &exchange->http->handler;
    struct error why;
    int64_t length = 0;
    if (head_check(exchange->socket, &length, &why) < 0) {
        handler->refuse(exchange, &why);
        return send_response(exchange);
    }
    exchange->body_limit = handler->body_limit(handler->context, exchange);
    if ((uint64_t)length <= exchange->body_limit)
        return MHD_YES;
    bool refuse_now = http_header(exchange, "Expect") ||
                      (uint64_t)length > exchange->body_limit + MAX_DISCARD_BYTES;
    return refuse_now ? refuse_size(exchange) : MHD_YES;
}

static enum MHD_Result receive_body(struct exchange *exchange, const char *data, size_t len)
{
    exchange->received += len;
    if (exchange->received <= exchange->body_limit)
        buf_add(&exchange->body, data, len);
    return exchange->received <= exchange->body_limit + MAX_DISCARD_BYTES ? MHD_YES : MHD_NO;
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *socket, const char *path,
                                  const char *method, const char *version, const char *data,
                                  size_t *data_len, void **state)
{
    (void)version;
    struct http *http = context;
    struct exchange *exchange = *state;
    if (!exchange) {
        const union MHD_ConnectionInfo *info =
            MHD_get_connection_info(socket, MHD_CONNECTION_INFO_SOCKET_CONTEXT);
        *state = exchange = xcalloc(1, sizeof(*exchange));
        *exchange = (struct exchange){http, socket, info->socket_context, method, .path = path};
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

    http->handler.handle(http->handler.context, exchange);
    return exchange->deferred ? MHD_YES : send_response(exchange);
}

static void on_completed(void *context, struct MHD_Connection *socket, void **state,
                         enum MHD_RequestTerminationCode code)
{
    (void)socket;
    (void)code;
    struct http *http = context;
    struct exchange *exchange = TAKE(*state);
    if (!exchange)
        return;
    connection_start_clock(&http->connections, exchange->connection);
    if (exchange->deferred)
        http->unsent--;
    if (exchange->response)
        MHD_destroy_response(exchange->response);
    buf_done(&exchange->body);
    free(exchange);
}

static void on_connection(void *context, struct MHD_Connection *socket, void **state,
                          enum MHD_ConnectionNotificationCode code)
{
    struct http *http = context;
    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
        int fd = MHD_get_connection_info(socket, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        *state = connection_open(&http->connections, fd);
    } else if (*state) {
        connection_close(&http->connections, TAKE(*state));
    }
}

/* The library's own decoding would turn %2F into a slash and cut the path at %00. */
static size_t keep_escapes(void *context, struct MHD_Connection *socket, char *text)
{
    (void)context;
    (void)socket;
    return strlen(text);
}

/* Raises the limit on descriptors as far as it may go, and gives how many can be connections. */
static unsigned connection_limit(void)
{
    struct rlimit limit = {0};
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        struct rlimit raised = {limit.rlim_max, limit.rlim_max};
        if (setrlimit(RLIMIT_NOFILE, &raised) == 0)
            limit = raised;
    }
    if (limit.rlim_cur >= MAX_CONNECTIONS + SPARE_DESCRIPTORS)
        return MAX_CONNECTIONS;
    unsigned descriptors = (unsigned)limit.rlim_cur;
    return descriptors / 2 > SPARE_DESCRIPTORS ? descriptors - SPARE_DESCRIPTORS
                                               : SPARE_DESCRIPTORS;
}

static unsigned thread_count(void)
{
    long processors = sysconf(_SC_NPROCESSORS_ONLN);
    return processors < 2 ? 2 : processors > MAX_THREADS ? MAX_THREADS : (unsigned)processors;
}

struct http *http_new(const struct http_handler *handler, int64_t timeout_ms)
{
    struct http *http = xcalloc(1, sizeof(*http));
    http->handler = *handler;
    http->connections.timeout_ms = timeout_ms;
    pthread_mutex_init(&http->connections.mutex, NULL);
    return http;
}

int http_listen(struct http *http, int fd, struct error *err)
{
    if (fcntl(fd, F_SETFL, O_NONBLOCK) < 0)
        return error_errno(err, "cannot prepare the listening socket");
    /* clang-format off */
    struct MHD_Daemon *daemon = MHD_start_daemon(
        MHD_USE_EPOLL_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, on_request, http,
        MHD_OPTION_LISTEN_SOCKET, fd,
        MHD_OPTION_THREAD_POOL_SIZE, thread_count(),
        MHD_OPTION_CONNECTION_LIMIT, connection_limit(),
        MHD_OPTION_STRICT_FOR_CLIENT, 1,
        MHD_OPTION_UNESCAPE_CALLBACK, keep_escapes, NULL,
        MHD_OPTION_NOTIFY_COMPLETED, on_completed, http,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, http,
        MHD_OPTION_END);
    /* clang-format on */
    if (!daemon)
        return error_errno(err, "cannot start the HTTP threads");
    *APPEND(http->daemons, http->daemon_count) = daemon;
    return 0;
}

void http_reap(struct http *http)
{
    connections_reap(&http->connections);
}

static void drain(struct http *http)
{
    http->stopping = true;
    int64_t deadline_ms = clock_steady_ms() + FAREWELL_MS;
    while (http->parked > 0 || (http->unsent > 0 && clock_steady_ms() < deadline_ms))
        usleep(1000);
}

void http_free(struct http **http)
{
    struct http *freeing = TAKE(*http);
    if (!freeing)
        return;
    drain(freeing);
    for (size_t i = 0; i < freeing->daemon_count; i++)
        MHD_stop_daemon(freeing->daemons[i]);
    pthread_mutex_destroy(&freeing->connections.mutex);
    free(freeing->daemons);
    free(freeing);
}
