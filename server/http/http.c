#include "server/http/http.h"

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "server/http/exchange.h"
#include "server/http/head.h"

#define MAX_THREADS 8
#define MAX_CONNECTIONS 65536
#define SPARE_DESCRIPTORS 64
#define FAREWELL_MS 1000

/* Forward secrecy and authenticated ciphers alone. */
#define TLS_PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2:-RSA:-MAC-ALL:+AEAD"

/* Large bodies together may hold only so much memory, and never keep an ordinary one out. */
#define ORDINARY_BODY_BYTES ((size_t)64 << 10)
#define MAX_BULK_BYTES ((size_t)256 << 20)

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
                 MAX_BULK_BYTES >> 20);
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

static enum MHD_Result receive_body(struct exchange *exchange, const char *data, size_t len)
{
    exchange->received += len;
    bool fits = exchange->received <= exchange->body_limit && !exchange->crowded_out;
    if (fits && exchange->received > ORDINARY_BODY_BYTES) {
        exchange->bulk_bytes += len;
        exchange->http->bulk_bytes += len;
        exchange->crowded_out = exchange->http->bulk_bytes > MAX_BULK_BYTES;
    }
    if (fits)
        buf_add(&exchange->body, data, len);
    return exchange->received <= exchange->body_limit + MAX_DISCARD_BYTES ? MHD_YES : MHD_NO;
}

/* Only here is the query to be had as it was sent. */
static void *on_request_line(void *http, const char *target, struct MHD_Connection *socket)
{
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(socket, MHD_CONNECTION_INFO_SOCKET_CONTEXT);
    struct exchange *exchange = xcalloc(1, sizeof(*exchange));
    *exchange = (struct exchange){http, socket, info->socket_context,
                                  .query = target ? xstrdup_optional(strchr(target, '?')) : NULL};
    return exchange;
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *socket, const char *path,
                                  const char *method, const char *version, const char *data,
                                  size_t *data_len, void **state)
{
    (void)socket;
    (void)version;
    struct http *http = context;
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
    if (exchange->crowded_out)
        return refuse_for_now(exchange);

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
    exchange_free(exchange);
}

static void on_connection(void *context, struct MHD_Connection *socket, void **state,
                          enum MHD_ConnectionNotificationCode code)
{
    struct http *http = context;
    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
        int fd = MHD_get_connection_info(socket, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        *state = connection_open(&http->connections, fd);
        const union MHD_ConnectionInfo *tls =
            MHD_get_connection_info(socket, MHD_CONNECTION_INFO_GNUTLS_SESSION);
        if (tls)
            certificate_attach(http->certificate, tls->tls_session);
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
    cpu_set_t usable;
    int processors =
        sched_getaffinity(0, sizeof(usable), &usable) == 0 ? CPU_COUNT(&usable) : MAX_THREADS;
    return processors > MAX_THREADS ? MAX_THREADS : (unsigned)processors;
}

struct http *http_new(const struct http_handler *handler, int64_t timeout_ms)
{
    struct http *http = xcalloc(1, sizeof(*http));
    http->handler = *handler;
    http->connections.timeout_ms = timeout_ms;
    pthread_mutex_init(&http->connections.mutex, NULL);
    return http;
}

/* The library wants a source of certificates. A session that on_connection gave none gets none. */
static int no_certificate(void)
{
    return -1;
}

int http_listen(struct http *http, int fd, const struct certificate *certificate, struct error *err)
{
    struct MHD_OptionItem tls_options[] = {
        {MHD_OPTION_HTTPS_CERT_CALLBACK, 0, (void *)no_certificate},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES},
        {MHD_OPTION_END, 0, NULL},
    };
    if (certificate)
        http->certificate = certificate;
    /* With epoll the library spins while a handshake waits. Neither watches parked connections. */
    unsigned mode =
        certificate ? MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_TLS : MHD_USE_EPOLL_INTERNAL_THREAD;
    if (fcntl(fd, F_SETFL, O_NONBLOCK) < 0)
        return error_errno(err, "cannot prepare the listening socket");
    /* clang-format off */
    struct MHD_Daemon *daemon = MHD_start_daemon(
        mode | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, on_request, http,
        MHD_OPTION_LISTEN_SOCKET, fd,
        MHD_OPTION_THREAD_POOL_SIZE, thread_count(),
        MHD_OPTION_CONNECTION_LIMIT, connection_limit(),
        MHD_OPTION_STRICT_FOR_CLIENT, 1,
        MHD_OPTION_UNESCAPE_CALLBACK, keep_escapes, NULL,
        MHD_OPTION_URI_LOG_CALLBACK, on_request_line, http,
        MHD_OPTION_NOTIFY_COMPLETED, on_completed, http,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, http,
        MHD_OPTION_ARRAY, &tls_options[certificate ? 0 : COUNT(tls_options) - 1],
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
    while (http->parked > 0)
        usleep(1000);
    int64_t deadline_ms = clock_steady_ms() + FAREWELL_MS;
    while (http->unsent > 0 && clock_steady_ms() < deadline_ms)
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
