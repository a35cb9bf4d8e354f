#include "client/client.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/home.h"
#include "client/address.h"
#include "client/reply.h"

#define DEFAULT_TIMEOUT_MS 30000

struct client {
    struct address address;
    int fd;
    bool reply_due;
    int64_t deadline_ms;
    json_t *problem;
};

int client_open_at(const char *url, struct client **out, struct error *err)
{
    CLEANUP(string_free) char *home = NULL;
    if (!url && home_of_writ(&home, err) < 0)
        return -1;
    CLEANUP(string_free)
    char *chosen = url ? xstrdup(url) : xasprintf("unix:%s/" HOME_SOCKET, home);

    CLEANUP(client_free) struct client *client = xcalloc(1, sizeof(*client));
    client->fd = -1;
    if (address_parse(chosen, &client->address, err) < 0)
        return -1;
    *out = TAKE(client);
    return 0;
}

int client_open(struct client **out, struct error *err)
{
    const char *url = getenv("WRIT_URL");
    if (!url || !url[0])
        return client_open_at(NULL, out, err);
    return client_open_at(url, out, err) < 0 ? error_wrap(err, "WRIT_URL") : 0;
}

struct client *client_clone(const struct client *client)
{
    struct client *clone = xcalloc(1, sizeof(*clone));
    clone->fd = -1;
    address_copy(&client->address, &clone->address);
    return clone;
}

void client_free(struct client **client)
{
    if (!*client)
        return;
    client_disconnect(*client);
    address_done(&(*client)->address);
    json_decref((*client)->problem);
    free(TAKE(*client));
}

const char *client_url(const struct client *client)
{
    return client->address.url;
}

const json_t *client_problem(const struct client *client)
{
    return client->problem;
}

int client_fd(const struct client *client)
{
    return client->fd;
}

void client_disconnect(struct client *client)
{
    fd_close(&client->fd);
    client->reply_due = false;
}

static int connect_within(struct client *client, int timeout_ms, struct error *err)
{
    /* An idle connection has something to read only if the server has closed it. */
    struct pollfd idle = {.fd = client->fd, .events = POLLIN};
    if (client->fd >= 0 && !client->reply_due && poll(&idle, 1, 0) == 0)
        return 0;
    client_disconnect(client);
    client->fd = address_connect(&client->address, timeout_ms, err);
    return client->fd < 0 ? -1 : 0;
}

int client_connect(struct client *client, struct error *err)
{
    return connect_within(client, DEFAULT_TIMEOUT_MS, err);
}

/* Such text cannot end a header or the request line. */
static bool is_visible_ascii(const char *text)
{
    while (text && *text > ' ' && *text < 0x7f)
        text++;
    return !text || !*text;
}

static int format_request(const struct client_request *request, struct buf *out, struct error *err)
{
    if (!is_visible_ascii(request->bearer))
        return error_set(err, ERR_MALFORMED, "the token has characters that no token has");
    if (!is_visible_ascii(request->path) || !is_visible_ascii(request->if_match))
        return error_set(err, ERR_USAGE, "an id or version has characters that none has");

    CLEANUP(buf_done) struct buf body = {0};
    buf_printf(out, "%s %s HTTP/1.1\r\nHost: localhost\r\n", request->method, request->path);
    if (request->bearer)
        buf_printf(out, "Authorization: Bearer %s\r\n", request->bearer);
    if (request->if_match)
        buf_printf(out, "If-Match: %s\r\n", request->if_match);
    if (request->body) {
        json_write(&body, request->body);
        buf_printf(out, "Content-Type: application/json\r\nContent-Length: %zu\r\n", body.len);
    }
    buf_add_text(out, "\r\n");
    buf_add(out, buf_text(&body), body.len);
    return 0;
}

static int broken(const struct client *client, const char *cause, struct error *err)
{
    return error_set(err, ERR_UNREACHABLE, "no answer from the server at %s: %s",
                     client->address.url, cause);
}

/* After a failed send or recv: waits until it is worth trying again. */
static int await(const struct client *client, short event, struct error *err)
{
    if (errno != EAGAIN && errno != EINTR)
        return broken(client, strerror(errno), err);
    struct pollfd watch = {.fd = client->fd, .events = event};
    if (poll(&watch, 1, clock_timeout_ms(client->deadline_ms)) == 0)
        return broken(client, "timed out", err);
    return 0;
}

static int send_all(const struct client *client, struct span bytes, struct error *err)
{
    for (size_t done = 0; done < bytes.len;) {
        ssize_t len =
            send(client->fd, bytes.data + done, bytes.len - done, MSG_NOSIGNAL | MSG_DONTWAIT);
        if (len >= 0)
            done += (size_t)len;
        else if (errno == EPIPE || errno == ECONNRESET)
            break; /* a server that refuses a body early has left its reason to be read */
        else if (await(client, POLLOUT, err) < 0)
            return -1;
    }
    return 0;
}

int client_send(struct client *client, const struct client_request *request, struct error *err)
{
    int timeout_ms = request->timeout_ms > 0 ? request->timeout_ms : DEFAULT_TIMEOUT_MS;
    json_free(&client->problem);
    client->deadline_ms = clock_steady_ms() + timeout_ms;
    CLEANUP(buf_wipe) struct buf bytes = {0};
    if (format_request(request, &bytes, err) < 0 || connect_within(client, timeout_ms, err) < 0)
        return -1;
    client->reply_due = true;
    if (send_all(client, buf_span(&bytes), err) == 0)
        return 0;
    client_disconnect(client);
    return -1;
}

static int receive_reply(const struct client *client, struct reply_head *head, struct buf *bytes,
                         struct error *err)
{
    char chunk[16384];
    while (head->len == 0 || bytes->len < head->len + head->body_len) {
        ssize_t len = recv(client->fd, chunk, sizeof(chunk), MSG_DONTWAIT);
        if (len == 0)
            return broken(client, "it closed the connection", err);
        if (len < 0) {
            if (await(client, POLLIN, err) < 0)
                return -1;
            continue;
        }
        buf_add(bytes, chunk, (size_t)len);
        explicit_bzero(chunk, (size_t)len);
        if (head->len == 0 && reply_parse_head(buf_span(bytes), head, err) < 0)
            return error_wrap(err, "%s", client->address.url);
    }
    if (bytes->len > head->len + head->body_len)
        return broken(client, "it sent more than the length that it gave", err);
    return 0;
}

static int keep_problem(struct client *client, json_t *problem, struct error *err)
{
    client->problem = problem;
    CLEANUP(string_free) char *detail = json_to_bytes(json_object_get(problem, "detail"));
    return error_set(err, error_code_named(json_peek_text(problem, "code")), "%s", detail);
}

int client_receive(struct client *client, json_t **out, struct error *err)
{
    if (!client->reply_due)
        return broken(client, "the connection was dropped", err);
    struct reply_head head = {0};
    CLEANUP(buf_wipe) struct buf bytes = {0};
    int result = receive_reply(client, &head, &bytes, err);
    client->reply_due = false;
    if (result < 0 || head.closes)
        client_disconnect(client);
    if (result < 0)
        return -1;
    struct span body = {buf_text(&bytes) + head.len, head.body_len};
    CLEANUP(json_free) json_t *document = NULL;
    if (reply_parse_body(head.status, body, &document, err) < 0)
        return error_wrap(err, "%s", client->address.url);
    if (head.status >= 300)
        return keep_problem(client, TAKE(document), err);
    if (out)
        *out = TAKE(document);
    return 0;
}

int client_call(struct client *client, const struct client_request *request, json_t **out,
                struct error *err)
{
    return client_send(client, request, err) < 0 ? -1 : client_receive(client, out, err);
}
