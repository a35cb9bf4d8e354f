#include "policy/pattern/host.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "policy/pattern/glob.h"
#include "policy/pattern/name.h"

#define HOST_MAX_BYTES 253
#define LABEL_MAX_BYTES 63

int host_check_port(struct span text, struct error *err)
{
    int64_t port = 0;
    if (!text_to_number(text, PORT_MAX, &port) || text.data[0] == '0')
        return error_set(err, ERR_USAGE, "a port is a number from 1 to %d", PORT_MAX);
    return 0;
}

void host_split(struct span text, struct span *host, struct span *port)
{
    const char *colon = memrchr(text.data, ':', text.len);
    if (!colon || text.data[text.len - 1] == ']') {
        *host = text;
        *port = span_of("");
        return;
    }
    *host = (struct span){text.data, (size_t)(colon - text.data)};
    *port = (struct span){colon + 1, text.len - host->len - 1};
}

static bool add_ipv6(struct span bracketed, struct buf *out)
{
    if (bracketed.len < 2 || bracketed.data[bracketed.len - 1] != ']')
        return false;
    CLEANUP(string_free) char *inside = xstrndup(bracketed.data + 1, bracketed.len - 2);
    struct in6_addr address;
    char text[INET6_ADDRSTRLEN];
    if (inet_pton(AF_INET6, inside, &address) != 1)
        return false;
    if (IN6_IS_ADDR_V4MAPPED(&address))
        buf_add_text(out, inet_ntop(AF_INET, &address.s6_addr[12], text, sizeof(text)));
    else
        buf_printf(out, "[%s]", inet_ntop(AF_INET6, &address, text, sizeof(text)));
    return true;
}

/* Resolvers read "0x7f.1" and "2130706433" as addresses, which would slip past a deny. */
static bool is_number(const char *label)
{
    bool hex = text_starts_with(label, "0x");
    return label[hex ? 2 + strspn(label + 2, "0123456789abcdef") : strspn(label, "0123456789")] ==
           0;
}

static bool add_name(struct span text, bool may_be_address, struct buf *out)
{
    text.len -= text.len > 0 && text.data[text.len - 1] == '.';
    CLEANUP(string_free) char *name = span_dup(text);
    if (text.len > HOST_MAX_BYTES || name[strspn(name, NAME_ALNUM "._-")])
        return false;
    for (char *byte = name; *byte; byte++)
        if (*byte >= 'A' && *byte <= 'Z')
            *byte = (char)(*byte - 'A' + 'a');

    const char *label = name;
    for (size_t len;; label += len + 1) {
        len = strcspn(label, ".");
        if (len == 0 || len > LABEL_MAX_BYTES)
            return false;
        if (label[len] == '\0')
            break;
    }
    struct in_addr address;
    if (is_number(label) && !(may_be_address && inet_pton(AF_INET, name, &address) == 1))
        return false;
    buf_add_text(out, name);
    return true;
}

static bool add_host(struct span host, bool wildcards, struct buf *out)
{
    if (wildcards && span_equals(host, "*")) {
        buf_add_char(out, '*');
        return true;
    }
    if (wildcards && span_starts_with(host, "*.")) {
        buf_add_text(out, "*.");
        return add_name((struct span){host.data + 2, host.len - 2}, false, out);
    }
    return span_starts_with(host, "[") ? add_ipv6(host, out) : add_name(host, true, out);
}

static int normalize(struct span text, bool wildcards, struct buf *out, struct error *err)
{
    struct span host;
    struct span port;
    host_split(text, &host, &port);
    if (memchr(text.data, '/', text.len) || !add_host(host, wildcards, out))
        return error_set(err, ERR_USAGE,
                         "expected a host with an optional port and no scheme or path, as in "
                         "example.com, %sexample.com:443, 192.0.2.1 or [::1]:80",
                         wildcards ? "*." : "");
    if (host.len == text.len || (wildcards && span_equals(port, "*")))
        return 0;
    if (host_check_port(port, err) < 0)
        return -1;
    buf_add_char(out, ':');
    buf_add(out, port.data, port.len);
    return 0;
}

int host_normalize(struct span text, struct buf *out, struct error *err)
{
    return normalize(text, false, out, err);
}

int host_normalize_pattern(struct span text, struct buf *out, struct error *err)
{
    return normalize(text, true, out, err);
}

bool host_matches(const char *pattern, const char *resource)
{
    struct span pattern_host;
    struct span pattern_port;
    struct span host;
    struct span port;
    host_split(span_of(pattern), &pattern_host, &pattern_port);
    host_split(span_of(resource), &host, &port);
    return glob_text_matches(pattern_host, host) &&
           (pattern_port.len == 0 || glob_text_matches(pattern_port, port));
}
