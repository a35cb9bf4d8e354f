#include "client/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/time.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "base/unix_socket.h"

#define UNIX_SCHEME "unix:"
#define HTTP_SCHEME "http://"
#define FORMS "use unix:PATH, or http://HOST:PORT where HOST is 127.0.0.1, [::1] or localhost"

static int parse_unix(const char *path, struct address *out, struct error *err)
{
    if (!path[0])
        return error_set(err, ERR_USAGE, "the socket's path is missing; " FORMS);
    CLEANUP(string_free) char *here = NULL;
    if (path[0] != '/' && file_real_path(".", &here, err) < 0)
        return -1;
    out->url = xasprintf(UNIX_SCHEME "%s/%s", here ? here : "", path + strspn(path, "/"));
    out->path = out->url + strlen(UNIX_SCHEME);
    return 0;
}

static int parse_host(const char *host, uint16_t port, struct address *out, struct error *err)
{
    struct sockaddr_in four = {.sin_family = AF_INET, .sin_port = htons(port)};
    struct sockaddr_in6 six = {
        .sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    if (strcasecmp(host, "localhost") == 0)
        host = "127.0.0.1";

    if (strcmp(host, "[::1]") == 0)
        memcpy(&out->tcp, &six, sizeof(six));
    else if (inet_pton(AF_INET, host, &four.sin_addr) == 1 &&
             ntohl(four.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET)
        memcpy(&out->tcp, &four, sizeof(four));
    else
        return error_set(err, ERR_USAGE, "tokens are sent without TLS only on loopback; " FORMS);
    out->url = xasprintf(HTTP_SCHEME "%s:%u", host, port);
    return 0;
}

static int parse_http(const char *authority, struct address *out, struct error *err)
{
    size_t len = strlen(authority) - text_ends_with(authority, "/");
    const char *colon = memrchr(authority, ':', len);
    size_t host_len = colon ? (size_t)(colon - authority) : 0;
    int64_t port = 0;
    if (!colon ||
        !text_to_number((struct span){colon + 1, len - host_len - 1}, UINT16_MAX, &port) || !port)
        return error_set(err, ERR_USAGE, "it must end in a port from 1 to 65535; " FORMS);
    CLEANUP(string_free) char *host = xstrndup(authority, host_len);
    return parse_host(host, (uint16_t)port, out, err);
}

int address_parse(const char *url, struct address *out, struct error *err)
{
    *out = (struct address){0};
    if (text_starts_with(url, UNIX_SCHEME))
        return parse_unix(url + strlen(UNIX_SCHEME), out, err);
    if (text_starts_with(url, HTTP_SCHEME))
        return parse_http(url + strlen(HTTP_SCHEME), out, err);
    if (text_starts_with(url, "https://"))
        return error_set(err, ERR_USAGE, "this version has no TLS; " FORMS);
    return error_set(err, ERR_USAGE, "not a server's address; " FORMS);
}

static int connect_tcp(const struct sockaddr_storage *peer, int timeout_ms)
{
    /* On Linux the send timeout bounds connect() too. */
    struct timeval timeout = {timeout_ms / 1000, timeout_ms % 1000 * 1000L};
    int on = 1;
    CLEANUP(fd_close) int fd = socket(peer->ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) < 0 ||
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) < 0 ||
        connect(fd, (const struct sockaddr *)peer, sizeof(*peer)) < 0)
        return -1;
    return TAKE_FD(fd);
}

int address_connect(const struct address *address, int timeout_ms, struct error *err)
{
    int fd = address->path ? unix_socket_connect(address->path, err)
                           : connect_tcp(&address->tcp, timeout_ms);
    if (fd >= 0)
        return fd;
    int cause = errno;
    if (cause == ENOENT || cause == ECONNREFUSED)
        error_format(err, ERR_UNREACHABLE,
                     "no server is running at %s\n"
                     "  start one with `writd`, or with `writ server info` and no token",
                     address->url);
    else
        error_format(err, ERR_UNREACHABLE, "cannot reach the server at %s: %s", address->url,
                     strerror(cause));
    errno = cause;
    return -1;
}

void address_copy(const struct address *address, struct address *out)
{
    *out = (struct address){.url = xstrdup(address->url), .tcp = address->tcp};
    out->path = address->path ? out->url + strlen(UNIX_SCHEME) : NULL;
}

void address_done(struct address *address)
{
    string_free(&address->url);
    address->path = NULL;
}
