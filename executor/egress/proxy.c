#include "executor/egress/proxy.h"

#include <poll.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/home.h"
#include "base/text.h"
#include "executor/egress/dial.h"
#include "policy/pattern/host.h"
#include "tokens/base64.h"

#define SCHEME "http://"
#define DEFAULT_PORT 80
#define REPLY_MAX_BYTES 16384
#define PATIENCE_MS 60000

static const char *either_variable(const char *lower, const char *upper)
{
    return setting_of(lower) ? setting_of(lower) : setting_of(upper);
}

static bool parse_address(struct span text, struct endpoint *out)
{
    size_t bracket = text.len >= 2 && text.data[0] == '[' && text.data[text.len - 1] == ']';
    CLEANUP(string_free) char *bare = xstrndup(text.data + bracket, text.len - 2 * bracket);
    return endpoint_parse(bare, 0, out);
}

/* ADDRESS or ADDRESS/BITS. As with other tools, it covers no name that resolves into it. */
static bool range_covers(struct span entry, const char *resource)
{
    struct span host;
    struct span port;
    host_split(span_of(resource), &host, &port);
    struct endpoint wanted;
    struct span start;
    struct endpoint first;
    if (!parse_address(host, &wanted) || !span_next(&entry, '/', &start) ||
        !parse_address(start, &first))
        return false;
    int64_t bits = 0;
    return entry.len == 0 ? endpoint_equals(&wanted, &first)
                          : text_to_number(entry, ADDRESS_BITS, &bits) &&
                                endpoint_is_within(&wanted, &first, (unsigned)bits);
}

static bool name_covers(struct span entry, const char *resource)
{
    size_t dot = span_starts_with(entry, "*.") ? 2 : span_starts_with(entry, ".");
    CLEANUP(buf_done) struct buf pattern = {0};
    struct error ignored;
    if (host_normalize_pattern((struct span){entry.data + dot, entry.len - dot}, &pattern,
                               &ignored) < 0)
        return false;
    CLEANUP(string_free) char *below = xasprintf("*.%s", buf_text(&pattern));
    return host_matches(buf_text(&pattern), resource) || host_matches(below, resource);
}

bool proxy_exempts(const char *list, const char *resource)
{
    struct span rest = span_of(list);
    for (struct span entry; span_next(&rest, ',', &entry);)
        if (name_covers(span_trim(entry), resource) || range_covers(span_trim(entry), resource))
            return true;
    return false;
}

const char *proxy_choose(const char *resource)
{
    const char *exempt = either_variable("no_proxy", "NO_PROXY");
    if (exempt && proxy_exempts(exempt, resource))
        return NULL;
    const char *url = text_ends_with(resource, ":80")
                          ? either_variable("http_proxy", "HTTP_PROXY")
                          : either_variable("https_proxy", "HTTPS_PROXY");
    return url ? url : either_variable("all_proxy", "ALL_PROXY");
}

static char *encode_credentials(struct span escaped)
{
    CLEANUP(buf_wipe) struct buf plain = {0};
    for (size_t i = 0; i < escaped.len; i++) {
        unsigned char byte = (unsigned char)escaped.data[i];
        if (byte == '%' && i + 2 < escaped.len &&
            sodium_hex2bin(&byte, 1, escaped.data + i + 1, 2, NULL, NULL, NULL) == 0)
            i += 2;
        buf_add_char(&plain, (char)byte);
    }
    if (!memchr(escaped.data, ':', escaped.len))
        buf_add_char(&plain, ':');
    return base64_encode(buf_span(&plain));
}

int proxy_parse(const char *url, struct proxy *out, struct error *err)
{
    url += strncasecmp(url, SCHEME, strlen(SCHEME)) == 0 ? strlen(SCHEME) : 0;
    const char *at = strrchr(url, '@');
    const char *authority = at ? at + 1 : url;
    CLEANUP(buf_done) struct buf normal = {0};
    if (strstr(url, "://") ||
        host_normalize((struct span){authority, strcspn(authority, "/")}, &normal, err) < 0)
        return error_set(
            err, ERR_USAGE,
            "the proxy variable of `writ run` must be http://[USER:PASSWORD@]HOST:PORT");

    struct span host;
    struct span port;
    host_split(buf_span(&normal), &host, &port);
    int64_t number = 0;
    size_t bracket = span_starts_with(host, "[");
    *out = (struct proxy){
        .host = xstrndup(host.data + bracket, host.len - 2 * bracket),
        .port = text_to_number(port, PORT_MAX, &number) ? (uint16_t)number : DEFAULT_PORT,
        .credentials = at ? encode_credentials((struct span){url, (size_t)(at - url)}) : NULL,
    };
    return 0;
}

/* A byte at a time, since what follows the reply belongs to the command. */
static int expect_consent(int socket, struct error *err)
{
    CLEANUP(buf_done) struct buf reply = {0};
    while (!text_ends_with(buf_text(&reply), "\n\r\n") &&
           !text_ends_with(buf_text(&reply), "\n\n")) {
        char byte = 0;
        if (reply.len == REPLY_MAX_BYTES ||
            poll(&(struct pollfd){socket, POLLIN, 0}, 1, PATIENCE_MS) <= 0 ||
            read(socket, &byte, 1) != 1)
            return error_set(err, ERR_UNREACHABLE, "it gave no whole reply");
        buf_add_char(&reply, byte);
    }
    const char *text = buf_text(&reply);
    if (text_starts_with(text, "HTTP/") && text_starts_with(text + strcspn(text, " "), " 2"))
        return 0;
    return error_set(err, ERR_UNREACHABLE, "it answered %.*s", (int)strcspn(text, "\r\n"), text);
}

static int open_tunnel(const struct proxy *proxy, const char *resource, struct error *err)
{
    struct addresses addresses;
    struct endpoint reached;
    if (dial_resolve(proxy->host, proxy->port, &addresses, err) < 0)
        return -1;
    CLEANUP(fd_close) int socket = dial_any(&addresses, &reached);
    if (socket < 0)
        return error_errno(err, "cannot connect to it");

    CLEANUP(buf_wipe) struct buf request = {0};
    buf_printf(&request, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", resource, resource);
    if (proxy->credentials)
        buf_printf(&request, "Proxy-Authorization: Basic %s\r\n", proxy->credentials);
    buf_add_text(&request, "\r\n");
    if (fd_write_all(socket, buf_span(&request), err) < 0 || expect_consent(socket, err) < 0)
        return -1;
    return TAKE_FD(socket);
}

int proxy_tunnel(const char *url, const char *resource, struct error *err)
{
    CLEANUP(proxy_done) struct proxy proxy = {0};
    if (proxy_parse(url, &proxy, err) < 0)
        return error_wrap(err, "cannot reach %s", resource);
    int socket = open_tunnel(&proxy, resource, err);
    if (socket < 0)
        return error_wrap(err, "cannot reach %s through the proxy %s:%u", resource, proxy.host,
                          proxy.port);
    return socket;
}

void proxy_done(struct proxy *proxy)
{
    string_free(&proxy->host);
    secret_free(&proxy->credentials);
}
