#include "client/connection.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "client/reply.h"

void connection_close(struct connection *connection)
{
    fd_close(&connection->fd);
    tunnel_stop(&connection->tunnel);
    connection->opening = false;
    connection->reply_due = false;
}

static int broken(struct connection *connection, const char *cause, struct error *err)
{
    connection_close(connection);
    return error_set(err, ERR_UNREACHABLE, "no answer from the server at %s: %s",
                     connection->address->url, cause);
}

static int await(struct connection *connection, short event, int64_t deadline_ms, struct error *err)
{
    struct pollfd watch = {.fd = connection->fd, .events = event};
    int ready;
    do
        ready = poll(&watch, 1, clock_timeout_ms(deadline_ms));
    while (ready < 0 && errno == EINTR);
    if (ready > 0)
        return 0;
    int result = broken(connection, "timed out", err);
    errno = ETIMEDOUT;
    return result;
}

static bool is_readable(const struct connection *connection)
{
    return poll(&(struct pollfd){.fd = connection->fd, .events = POLLIN}, 1, 0) != 0;
}

int connection_begin(struct connection *connection, const struct address *address,
                     const char *authorities, int64_t deadline_ms, struct error *err)
{
    connection_close(connection);
    connection->address = address;
    connection->opened_by_ms = deadline_ms;
    int timeout_ms = clock_timeout_ms(deadline_ms);
    bool tls = address->transport == TRANSPORT_TLS;
    connection->fd = tls ? tunnel_start(address, authorities, timeout_ms, &connection->tunnel, err)
                         : address_connect(address, timeout_ms, err);
    connection->opening = tls && connection->fd >= 0;
    return connection->fd < 0 ? -1 : 0;
}

int connection_await(struct connection *connection, struct error *err)
{
    if (connection->opening && (await(connection, POLLIN, connection->opened_by_ms, err) < 0 ||
                                tunnel_confirm(connection->fd, err) < 0)) {
        connection_close(connection);
        return -1;
    }
    connection->opening = false;
    return 0;
}

bool connection_has_settled(const struct connection *connection)
{
    return !connection->opening || is_readable(connection) ||
           clock_timeout_ms(connection->opened_by_ms) == 0;
}

bool connection_is_idle(const struct connection *connection)
{
    /* An idle connection has something to read only if the server has closed it. */
    return connection->fd >= 0 && !connection->opening && !connection->reply_due &&
           !is_readable(connection);
}

/* Such text cannot end a header or the request line. */
static bool is_visible_ascii(const char *text)
{
    while (text && *text > ' ' && *text < 0x7f)
        text++;
    return !text || !*text;
}

int connection_check(const struct client_request *request, struct error *err)
{
    if (!is_visible_ascii(request->bearer))
        return error_set(err, ERR_MALFORMED, "the token has characters that no token has");
    if (!is_visible_ascii(request->path) || !is_visible_ascii(request->if_match) ||
        !is_visible_ascii(request->idempotency_key))
        return error_set(err, ERR_USAGE, "an id or version has characters that none has");
    return 0;
}

static void format_request(const struct address *address, const struct client_request *request,
                           struct buf *out)
{
    CLEANUP(buf_wipe) struct buf body = {0};
    buf_printf(out, "%s %s HTTP/1.1\r\nHost: %s\r\n", request->method, request->path,
               address->transport == TRANSPORT_UNIX ? "localhost" : address->place);
    if (request->bearer)
        buf_printf(out, "Authorization: %s %s\r\n", request->proof ? "DPoP" : "Bearer",
                   request->bearer);
    if (request->proof)
        buf_printf(out, "DPoP: %s\r\n", request->proof);
    if (request->if_match)
        buf_printf(out, "If-Match: %s\r\n", request->if_match);
    if (request->idempotency_key)
        buf_printf(out, "Idempotency-Key: %s\r\n", request->idempotency_key);
    if (request->known_tables)
        buf_printf(out, "Writ-Known-Tables: %s\r\n", request->known_tables);
    if (request->body) {
        json_write(&body, request->body);
        buf_printf(out, "Content-Type: application/json\r\nContent-Length: %zu\r\n", body.len);
    }
    buf_add_text(out, "\r\n");
    buf_add(out, buf_text(&body), body.len);
}

/* After a failed send or recv: waits until it is worth trying again. */
static int await_retry(struct connection *connection, short event, int64_t deadline_ms,
                       struct error *err)
{
    return errno == EAGAIN || errno == EINTR ? await(connection, event, deadline_ms, err)
                                             : broken(connection, strerror(errno), err);
}

int connection_send(struct connection *connection, const struct client_request *request,
                    int64_t deadline_ms, struct error *err)
{
    CLEANUP(buf_wipe) struct buf bytes = {0};
    format_request(connection->address, request, &bytes);
    connection->reply_due = true;
    for (size_t done = 0; done < bytes.len;) {
        ssize_t len =
            send(connection->fd, bytes.data + done, bytes.len - done, MSG_NOSIGNAL | MSG_DONTWAIT);
        if (len >= 0)
            done += (size_t)len;
        else if (errno == EPIPE || errno == ECONNRESET)
            break; /* a server that refuses a body early has left its reason to be read */
        else if (await_retry(connection, POLLOUT, deadline_ms, err) < 0)
            return -1;
    }
    return 0;
}

static int receive_reply(struct connection *connection, int64_t deadline_ms,
                         struct reply_head *head, struct buf *bytes, struct error *err)
{
    char chunk[16384];
    while (head->len == 0 || bytes->len < head->len + head->body_len) {
        ssize_t len = recv(connection->fd, chunk, sizeof(chunk), MSG_DONTWAIT);
        if (len == 0)
            return broken(connection, "it closed the connection", err);
        if (len < 0) {
            if (await_retry(connection, POLLIN, deadline_ms, err) < 0)
                return -1;
            continue;
        }
        buf_add(bytes, chunk, (size_t)len);
        explicit_bzero(chunk, (size_t)len);
        if (head->len == 0 && reply_parse_head(buf_span(bytes), head, err) < 0)
            return error_wrap(err, "%s", connection->address->url);
    }
    if (bytes->len > head->len + head->body_len)
        return broken(connection, "it sent more than the length that it gave", err);
    return 0;
}

int connection_receive(struct connection *connection, int64_t deadline_ms, json_t **out,
                       json_t **problem, struct error *err)
{
    if (!connection->reply_due)
        return error_set(err, ERR_UNREACHABLE, "the connection to the server was dropped");
    struct reply_head head = {0};
    CLEANUP(buf_wipe) struct buf bytes = {0};
    int result = receive_reply(connection, deadline_ms, &head, &bytes, err);
    connection->reply_due = false;
    if (result < 0 || head.closes)
        connection_close(connection);
    if (result < 0)
        return -1;

    struct span body = {buf_text(&bytes) + head.len, head.body_len};
    if (reply_parse_body(head.status, body, head.status < 300 ? out : problem, err) < 0) {
        connection_close(connection);
        return error_wrap(err, "%s", connection->address->url);
    }
    if (head.status < 300)
        return 0;
    CLEANUP(string_free) char *detail = json_to_bytes(json_object_get(*problem, "detail"));
    return error_set(err, error_code_named(json_peek_text(*problem, "code")), "%s", detail);
}
