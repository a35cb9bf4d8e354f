#include "server/http/http.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "server/http/intake.h"

#define MAX_THREADS 8
#define FAREWELL_MS 1000

/* Each of these looks at all of its connections whenever one stirs, so each should have few. */
#define TLS_THREADS 32

/* Forward secrecy and authenticated ciphers alone. */
#define TLS_PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2:-RSA:-MAC-ALL:+AEAD"

static void on_connection(void *context, struct MHD_Connection *socket, void **state,
                          enum MHD_ConnectionNotificationCode code)
{
    struct http *http = ((struct http_worker *)context)->http;
    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
        int fd = MHD_get_connection_info(socket, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        *state = connection_open(&http->connections, fd, transport_of(socket) == HTTP_UNIX);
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
    pthread_mutex_init(&http->listening, NULL);
    connections_init(&http->connections, timeout_ms);
    return http;
}

/* The library wants a source of certificates. A session that on_connection gave none gets none. */
static int no_certificate(void)
{
    return -1;
}

static struct MHD_Daemon *start_daemon(struct http_worker *worker, bool tls)
{
    struct MHD_OptionItem tls_options[] = {
        {MHD_OPTION_HTTPS_CERT_CALLBACK, 0, (void *)no_certificate},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES},
        {MHD_OPTION_THREAD_POOL_SIZE, TLS_THREADS, NULL},
        {MHD_OPTION_END, 0, NULL},
    };
    /* With epoll the library spins while a handshake waits. Neither watches parked connections. */
    unsigned mode = tls ? MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_TLS : MHD_USE_EPOLL;
    /* clang-format off */
    return MHD_start_daemon(
        mode | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL,
        intake_continue, worker,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)INT_MAX,
        MHD_OPTION_STRICT_FOR_CLIENT, 1,
        MHD_OPTION_UNESCAPE_CALLBACK, keep_escapes, NULL,
        MHD_OPTION_URI_LOG_CALLBACK, intake_begin, worker,
        MHD_OPTION_NOTIFY_COMPLETED, intake_end, worker,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, worker,
        MHD_OPTION_ARRAY, &tls_options[tls ? 0 : COUNT(tls_options) - 1],
        MHD_OPTION_END);
    /* clang-format on */
}

static int add_worker(struct http *http, int fd, bool tls, struct error *err)
{
    struct http_worker *worker = xcalloc(1, sizeof(*worker));
    *worker = (struct http_worker){http, &http->connections, .listener_fd = fd};
    worker->daemon = start_daemon(worker, tls);
    int result = worker->daemon ? worker_start(worker, err)
                                : error_errno(err, "cannot start the HTTP threads");
    if (result < 0)
        free(worker);
    else
        *APPEND(http->workers, http->worker_count) = worker;
    return result;
}

static int add_listener(struct http *http, int fd, const struct certificate *certificate,
                        struct error *err)
{
    *APPEND(http->listener_fds, http->listener_count) = fd;
    if (certificate)
        http->certificate = certificate;
    if (fcntl(fd, F_SETFL, O_NONBLOCK) < 0)
        return error_errno(err, "cannot prepare the listening socket");
    for (unsigned left = certificate ? 1 : thread_count(); left > 0; left--)
        if (add_worker(http, fd, certificate != NULL, err) < 0)
            return -1;
    return 0;
}

int http_listen(struct http *http, int fd, const struct certificate *certificate, struct error *err)
{
    pthread_mutex_lock(&http->listening);
    int result = add_listener(http, fd, certificate, err);
    pthread_mutex_unlock(&http->listening);
    return result;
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
    for (size_t i = 0; i < freeing->worker_count; i++) {
        worker_stop(freeing->workers[i]);
        free(freeing->workers[i]);
    }
    for (size_t i = 0; i < freeing->listener_count; i++)
        fd_close(&freeing->listener_fds[i]);
    connections_done(&freeing->connections);
    pthread_mutex_destroy(&freeing->listening);
    free(freeing->workers);
    free(freeing->listener_fds);
    free(freeing);
}
