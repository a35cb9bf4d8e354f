#include "server/http/listener.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"

static bool parse_loopback(struct span host, uint16_t port, struct listen_address *out)
{
    if (span_equals(host, "[::1]")) {
        out->v6 = (struct sockaddr_in6){AF_INET6, htons(port), .sin6_addr = in6addr_loopback};
        return true;
    }
    CLEANUP(string_free) char *text = span_dup(host);
    out->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port)};
    const char *numeric = strcmp(text, "localhost") == 0 ? "127.0.0.1" : text;
    return inet_pton(AF_INET, numeric, &out->v4.sin_addr) == 1 &&
           ntohl(out->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

int listen_address_parse(const char *text, struct listen_address *out, struct error *err)
{
    const char *colon = strrchr(text, ':');
    int64_t port = 0;
    if (!colon || !text_to_number(span_of(colon + 1), UINT16_MAX, &port))
        return error_set(err, ERR_USAGE, "\"%s\" is not HOST:PORT, such as 127.0.0.1:8470", text);
    if (!parse_loopback((struct span){text, (size_t)(colon - text)}, (uint16_t)port, out))
        return error_set(err, ERR_USAGE,
                         "\"%s\" is not on loopback, and writd has no TLS to protect tokens on a "
                         "network; use 127.0.0.1, localhost or [::1]",
                         text);
    return 0;
}

static char *url_of(const struct listen_address *address)
{
    if (address->any.sa_family == AF_INET6)
        return xasprintf("http://[::1]:%u", ntohs(address->v6.sin6_port));
    char host[INET_ADDRSTRLEN] = "";
    inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof(host));
    return xasprintf("http://%s:%u", host, ntohs(address->v4.sin_port));
}

int listener_open(const struct listen_address *address, char **url, struct error *err)
{
    CLEANUP(string_free) char *wanted = url_of(address);
    struct listen_address bound = *address;
    socklen_t len = sizeof(bound);
    /* SO_REUSEADDR lets a restart bind at once. SO_REUSEPORT would let a stranger share the port.
     */
    int on = 1;
    CLEANUP(fd_close) int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0 ||
        bind(fd, &bound.any, len) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, &bound.any, &len) < 0)
        return error_errno(err, "cannot listen on %s", wanted);
    *url = url_of(&bound);
    return TAKE_FD(fd);
}
