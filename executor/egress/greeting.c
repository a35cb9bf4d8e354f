#include "executor/egress/greeting.h"

#include <string.h>

#include "base/text.h"
#include "executor/egress/bytes.h"
#include "policy/host.h"

#define TLS_FIRST_TYPE 20
#define TLS_HANDSHAKE 22
#define TLS_LAST_TYPE 23
#define TLS_MAJOR 3
#define TLS_HEADER_BYTES 5
#define TLS_CLIENT_HELLO 1
#define TLS_VERSION_AND_RANDOM_BYTES 34
#define TLS_SERVER_NAME 0

#define SHOWN_MAX_BYTES 255

static const char *const methods[] = {"GET ",     "HEAD ",    "POST ",  "PUT ",  "DELETE ",
                                      "CONNECT ", "OPTIONS ", "TRACE ", "PATCH "};

static enum greeting refuse(const char *name, const char *what, struct span quoted,
                            struct error *why)
{
    CLEANUP(buf_done) struct buf shown = {0};
    quoted.len = quoted.len < SHOWN_MAX_BYTES ? quoted.len : SHOWN_MAX_BYTES;
    text_escape(&shown, quoted);
    error_format(
        why, ERR_DENIED,
        "refused: net \"%s\"\n  the connection's %s%s; connect to each host by its own name", name,
        what, buf_text(&shown));
    return GREETING_REFUSED;
}

/* `authority` may have a port. */
static bool is_host(struct span authority, const char *name)
{
    CLEANUP(buf_done) struct buf normal = {0};
    struct error ignored;
    if (memchr(authority.data, '\0', authority.len) ||
        host_normalize(authority, &normal, &ignored) < 0)
        return false;
    struct span host;
    struct span port;
    host_split(buf_span(&normal), &host, &port);
    return span_equals(host, name);
}

static enum greeting unreadable(const char *name, struct error *why)
{
    return refuse(name, "TLS greeting cannot be read", span_of(""), why);
}

static enum greeting judge_server_names(struct span extension, const char *name, struct error *why)
{
    struct span list;
    if (!bytes_take_counted(&extension, 2, &list) || extension.len > 0)
        return unreadable(name, why);
    for (struct span type, server; list.len > 0;) {
        if (!bytes_take(&list, 1, &type) || !bytes_take_counted(&list, 2, &server))
            return unreadable(name, why);
        if (!is_host(server, name))
            return refuse(name, "TLS server name is ", server, why);
    }
    return GREETING_PASSED;
}

static enum greeting judge_hello(struct span hello, const char *name, struct error *why)
{
    struct span session;
    struct span ciphers;
    struct span compressions;
    struct span extensions = {0};
    if (!bytes_take(&hello, TLS_VERSION_AND_RANDOM_BYTES, &session) ||
        !bytes_take_counted(&hello, 1, &session) || !bytes_take_counted(&hello, 2, &ciphers) ||
        !bytes_take_counted(&hello, 1, &compressions) ||
        (hello.len > 0 && !bytes_take_counted(&hello, 2, &extensions)) || hello.len > 0)
        return unreadable(name, why);

    while (extensions.len > 0) {
        size_t type = 0;
        struct span extension;
        if (!bytes_take_number(&extensions, 2, &type) ||
            !bytes_take_counted(&extensions, 2, &extension))
            return unreadable(name, why);
        if (type == TLS_SERVER_NAME && judge_server_names(extension, name, why) != GREETING_PASSED)
            return GREETING_REFUSED;
    }
    return GREETING_PASSED;
}

/* The hello may be spread over several records. */
static enum greeting judge_tls(struct span bytes, const char *name, struct error *why)
{
    CLEANUP(buf_done) struct buf handshake = {0};
    for (struct span head, record;
         bytes_take(&bytes, 3, &head) && bytes_take_counted(&bytes, 2, &record);) {
        if (head.data[0] != TLS_HANDSHAKE)
            return unreadable(name, why);
        buf_add(&handshake, record.data, record.len);
        struct span rest = buf_span(&handshake);
        size_t type = 0;
        struct span hello;
        if (bytes_take_number(&rest, 1, &type) && bytes_take_counted(&rest, 3, &hello))
            return type == TLS_CLIENT_HELLO ? judge_hello(hello, name, why) : unreadable(name, why);
    }
    return GREETING_INCOMPLETE;
}

/* Other protocols start with a little-endian length, which may look like a type and a version. */
static bool may_be_tls(struct span bytes)
{
    return bytes.data[0] >= TLS_FIRST_TYPE && bytes.data[0] <= TLS_LAST_TYPE &&
           (bytes.len < 2 || bytes.data[1] == TLS_MAJOR) &&
           (bytes.len < TLS_HEADER_BYTES || memcmp(bytes.data + 2, "\0\0\0", 3) != 0);
}

static bool take_line(struct span *rest, bool ended, struct span *line)
{
    if ((!ended && !memchr(rest->data, '\n', rest->len)) || !span_next(rest, '\n', line))
        return false;
    *line = span_trim(*line);
    return true;
}

/* Empty unless the request's target is a URL or an authority. */
static struct span authority_of(struct span target)
{
    if (span_starts_with(target, "/") || span_equals(target, "*"))
        return span_of("");
    const char *slashes = memmem(target.data, target.len, "://", 3);
    struct span piece = target;
    if (slashes && bytes_take(&target, (size_t)(slashes - target.data) + 3, &piece))
        span_next(&target, '/', &piece);
    return piece;
}

static enum greeting judge_http(struct span bytes, bool ended, const char *name, struct error *why)
{
    struct span line;
    struct span target;
    if (!take_line(&bytes, ended, &line))
        return GREETING_INCOMPLETE;
    if (!memmem(line.data, line.len, " HTTP/", 6) || !span_next(&line, ' ', &target) ||
        !span_next(&line, ' ', &target))
        return GREETING_PASSED;
    struct span authority = authority_of(target);
    if (authority.len > 0 && !is_host(authority, name))
        return refuse(name, "HTTP request is for ", authority, why);

    for (struct span field; take_line(&bytes, ended, &line);) {
        if (!span_next(&line, ':', &field))
            return GREETING_PASSED;
        field = span_trim(field);
        if (field.len == 4 && strncasecmp(field.data, "host", 4) == 0 &&
            !is_host(span_trim(line), name))
            return refuse(name, "HTTP request is for ", span_trim(line), why);
    }
    return GREETING_INCOMPLETE;
}

static bool may_be_http(struct span bytes)
{
    for (size_t i = 0; i < COUNT(methods); i++)
        if (memcmp(bytes.data, methods[i], strnlen(methods[i], bytes.len)) == 0)
            return true;
    return false;
}

enum greeting greeting_judge(struct span bytes, bool ended, const char *name, struct error *why)
{
    enum greeting greeting = GREETING_PASSED;
    if (bytes.len == 0)
        greeting = GREETING_INCOMPLETE;
    else if (may_be_tls(bytes))
        greeting = judge_tls(bytes, name, why);
    else if (may_be_http(bytes))
        greeting = judge_http(bytes, ended, name, why);

    if (greeting != GREETING_INCOMPLETE)
        return greeting;
    if (bytes.len >= GREETING_MAX_BYTES)
        return refuse(name, "greeting is longer than 64 KiB", span_of(""), why);
    return ended ? GREETING_PASSED : GREETING_INCOMPLETE;
}
