#include "server/http/listener.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"

static bool parse_host(struct span host, uint16_t port, struct listen_address *out)
{
    if (span_starts_with(host, "[") && host.data[host.len - 1] == ']') {
        CLEANUP(string_free) char *inside = xstrndup(host.data + 1, host.len - 2);
        out->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
        return inet_pton(AF_INET6, inside, &out->v6.sin6_addr) == 1;
    }
    CLEANUP(string_free) char *text = span_dup(host);
    out->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port)};
    const char *numeric = strcmp(text, "localhost") == 0 ? "127.0.0.1" : text;
    return inet_pton(AF_INET, numeric, &out->v4.sin_addr) == 1;
}

int listen_address_parse(const char *text, struct listen_address *out, struct error *err)
{
    const char *colon = strrchr(text, ':');
    int64_t port = 0;
    if (!colon || !text_to_number(span_of(colon + 1), UINT16_MAX, &port))
        return error_set(err, ERR_USAGE, "\"%s\" is not HOST:PORT, such as 127.0.0.1:8470", text);
    if (!parse_host((struct span){text, (size_t)(colon - text)}, (uint16_t)port, out))
        return error_set(err, ERR_USAGE,
                         "the host in \"%s\" must be an IP address: 127.0.0.1 or [::1] for "
                         "loopback, 0.0.0.0 or [::] for every interface",
                         text);
    return 0;
}

bool listen_address_is_loopback(const struct listen_address *address)
{
    return address->any.sa_family == AF_INET6
               ? IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr)
               : ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

static char *url_of(const char *scheme, const struct listen_address *address)
{
    char host[INET6_ADDRSTRLEN] = "";
    if (address->any.sa_family == AF_INET6) {
        inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof(host));
        return xasprintf("%s://[%s]:%u", scheme, host, ntohs(address->v6.sin6_port));
    }
    inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof(host));
    return xasprintf("%s://%s:%u", scheme, host, ntohs(address->v4.sin_port));
}

int listener_open(const struct listen_address *address, const char *scheme, char **url,
                  struct error *err)
{
    CLEANUP(string_free) char *wanted = url_of(scheme, address);
    struct listen_address bound = *address;
    socklen_t len = sizeof(bound);
    /*
     * SO_REUSEADDR lets a restart bind at once. SO_REUSEPORT would let a stranger share the port.
     */
    int on = 1;
    CLEANUP(fd_close) int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0 ||
        bind(fd, &bound.any, len) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, &bound.any, &len) < 0)
        return error_errno(err, "cannot listen on %s", wanted);
    *url = url_of(scheme, &bound);
    return TAKE_FD(fd);
}

char *listener_name_peer(int fd)
{
    struct listen_address peer = {.v6 = {0}};
    char name[INET6_ADDRSTRLEN] = "";
    if (getpeername(fd, &peer.any, &(socklen_t){sizeof(peer)}) < 0)
        return xstrdup(name);
    struct in6_addr *six = &peer.v6.sin6_addr;
    if (peer.any.sa_family == AF_INET) {
        inet_ntop(AF_INET, &peer.v4.sin_addr, name, sizeof(name));
    } else if (peer.any.sa_family == AF_INET6) {
        if (!IN6_IS_ADDR_V4MAPPED(six))
            six->s6_addr32[2] = six->s6_addr32[3] = 0;
        inet_ntop(AF_INET6, six, name, sizeof(name));
    }
    return xstrdup(name);
}
