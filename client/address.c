#include "client/address.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/time.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/system/unix_socket.h"
#include "base/text.h"

#define FORMS "use https://HOST[:PORT], unix:PATH, or http://HOST:PORT on loopback"
#define HTTPS_PORT 443
#define HOST_MAX_BYTES 253
#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789.-_"

/* A peer that has vanished is noticed within a minute, however long its answer may take. */
#define KEEPALIVE_IDLE_S 30
#define KEEPALIVE_INTERVAL_S 3

static const char *const schemes[] = {
    [TRANSPORT_UNIX] = "unix:",
    [TRANSPORT_LOOPBACK] = "http://",
    [TRANSPORT_TLS] = "https://",
};

static bool find_transport(const char *url, enum transport *out)
{
    for (*out = 0; *out < COUNT(schemes); ++*out)
        if (text_starts_with(url, schemes[*out]))
            return true;
    return false;
}

static int parse_unix(const char *path, struct address *out, struct error *err)
{
    if (!path[0])
        return error_set(err, ERR_USAGE, "the socket's path is missing; " FORMS);
    CLEANUP(string_free) char *here = NULL;
    if (path[0] != '/' && file_real_path(".", &here, err) < 0)
        return -1;
    out->url = xasprintf("unix:%s/%s", here ? here : "", path + strspn(path, "/"));
    return 0;
}

/* Cuts ":PORT" off the end, if it is there. */
static int take_port(char *authority, struct address *out, struct error *err)
{
    char *colon = text_ends_with(authority, "]") ? NULL : strrchr(authority, ':');
    int64_t port = out->transport == TRANSPORT_TLS ? HTTPS_PORT : 0;
    if ((colon && !text_to_number(span_of(colon + 1), UINT16_MAX, &port)) || port == 0)
        return error_set(err, ERR_USAGE, "it must end in a port from 1 to 65535; " FORMS);
    if (colon)
        *colon = '\0';
    out->port = (uint16_t)port;
    return 0;
}

static bool is_loopback(const char *host)
{
    struct in_addr four;
    return strcmp(host, "[::1]") == 0 || (inet_pton(AF_INET, host, &four) == 1 &&
                                          ntohl(four.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET);
}

static int take_host(const char *host, struct address *out, struct error *err)
{
    if (out->transport == TRANSPORT_LOOPBACK && strcmp(host, "localhost") == 0)
        host = "127.0.0.1";
    if (out->transport == TRANSPORT_LOOPBACK && !is_loopback(host))
        return error_set(err, ERR_USAGE, "tokens are sent without TLS only on loopback; " FORMS);

    size_t len = strlen(host);
    bool bracketed = host[0] == '[' && text_ends_with(host, "]");
    out->host = bracketed ? xstrndup(host + 1, len - 2) : xstrdup(host);
    if (bracketed ? inet_pton(AF_INET6, out->host, &(struct in6_addr){0}) != 1
                  : len == 0 || len > HOST_MAX_BYTES || host[strspn(host, HOST_CHARACTERS)])
        return error_set(err, ERR_USAGE,
                         "the host must be a name in ASCII or an IP address, with no user before "
                         "it and no path after it; " FORMS);
    out->url = xasprintf("%s%s:%u", schemes[out->transport], host, out->port);
    return 0;
}

static int parse_authority(const char *text, struct address *out, struct error *err)
{
    CLEANUP(string_free) char *authority = xstrndup(text, strlen(text) - text_ends_with(text, "/"));
    for (char *at = authority; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return take_port(authority, out, err) < 0 ? -1 : take_host(authority, out, err);
}

int address_parse(const char *url, struct address *out, struct error *err)
{
    *out = (struct address){0};
    if (!find_transport(url, &out->transport))
        return error_set(err, ERR_USAGE, "not a server's address; " FORMS);
    size_t scheme_len = strlen(schemes[out->transport]);
    if ((out->transport == TRANSPORT_UNIX ? parse_unix : parse_authority)(url + scheme_len, out,
                                                                          err) < 0) {
        address_done(out);
        return -1;
    }
    out->place = out->url + scheme_len;
    return 0;
}

void address_split_list(const char *list, struct strings *out)
{
    enum transport ignored;
    for (const char *comma = list; (comma = strchr(comma, ',')); comma++) {
        const char *next = comma + 1 + strspn(comma + 1, " ");
        if (find_transport(next, &ignored)) {
            strings_add_span(out, span_trim((struct span){list, (size_t)(comma - list)}));
            list = next;
        }
    }
    strings_add(out, list);
}

static bool set_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof(value)) == 0;
}

static int connect_peer(const struct addrinfo *peer, int timeout_ms)
{
    /* On Linux the send timeout bounds connect() too. Zero would mean none. */
    struct timeval timeout = {timeout_ms / 1000, timeout_ms % 1000 * 1000L + 1};
    CLEANUP(fd_close) int fd = socket(peer->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) == 0 &&
        set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1) &&
        set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1) &&
        set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_IDLE_S) &&
        set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_INTERVAL_S) &&
        connect(fd, peer->ai_addr, peer->ai_addrlen) == 0)
        return TAKE_FD(fd);
    errno = errno == EINPROGRESS ? ETIMEDOUT : errno;
    return -1;
}

static void peers_free(struct addrinfo **peers)
{
    int cause = errno;
    if (*peers)
        freeaddrinfo(*peers);
    errno = cause;
}

/* Each of the host's addresses gets a share of the time. A failed look-up sets *lookup_fault. */
static int connect_tcp(const struct address *address, int timeout_ms, const char **lookup_fault)
{
    CLEANUP(string_free) char *port = xasprintf("%u", address->port);
    CLEANUP(peers_free) struct addrinfo *peers = NULL;
    struct addrinfo wanted = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    int fault = getaddrinfo(address->host, port, &wanted, &peers);
    if (fault != 0) {
        *lookup_fault = gai_strerror(fault);
        errno = EHOSTUNREACH;
        return -1;
    }
    int count = 0;
    for (const struct addrinfo *peer = peers; peer; peer = peer->ai_next)
        count++;
    int fd = -1;
    for (const struct addrinfo *peer = peers; peer && fd < 0; peer = peer->ai_next)
        fd = connect_peer(peer, timeout_ms / count);
    return fd;
}

int address_connect(const struct address *address, int timeout_ms, struct error *err)
{
    const char *lookup_fault = NULL;
    int fd = address->transport == TRANSPORT_UNIX ? unix_socket_connect(address->place, err)
                                                  : connect_tcp(address, timeout_ms, &lookup_fault);
    if (fd >= 0)
        return fd;
    int cause = errno;
    if (cause == ENOENT || cause == ECONNREFUSED)
        error_format(err, ERR_UNREACHABLE, "no server is running at %s%s", address->url,
                     address->transport == TRANSPORT_UNIX
                         ? "\n  start one with `writd`, or with `writ server info` and no token"
                         : "");
    else
        error_format(err, ERR_UNREACHABLE, "cannot reach the server at %s: %s", address->url,
                     lookup_fault ? lookup_fault : strerror(cause));
    errno = cause;
    return -1;
}

void address_copy(const struct address *address, struct address *out)
{
    *out = *address;
    out->url = xstrdup(address->url);
    out->place = out->url + (address->place - address->url);
    out->host = xstrdup_optional(address->host);
}

void address_done(struct address *address)
{
    string_free(&address->url);
    string_free(&address->host);
    address->place = NULL;
}
