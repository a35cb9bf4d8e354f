#include "executor/egress/wire/sni_check.h"

#include <string.h>

#include "base/text.h"
#include "executor/egress/wire/bytes.h"
#include "policy/pattern/host.h"
#include "policy/pattern/name.h"

#define TLS_FIRST_TYPE 20
#define TLS_HANDSHAKE 22
#define TLS_LAST_TYPE 23
#define TLS_MAJOR 3
#define TLS_CLIENT_HELLO 1
#define TLS_VERSION_AND_RANDOM_BYTES 34
#define TLS_SERVER_NAME 0
#define TLS_ALERT_BYTES 2

#define HTTP_METHOD_MAX_BYTES 64
#define HTTP_TOKEN NAME_ALNUM "!#$%&'*+-.^_`|~"
#define BLANKS " \t\v\f\r"

#define SHOWN_MAX_BYTES 255

static enum sni_check refuse(const char *name, const char *what, struct span quoted,
                             struct error *why)
{
    CLEANUP(buf_done) struct buf shown = {0};
    quoted.len = quoted.len < SHOWN_MAX_BYTES ? quoted.len : SHOWN_MAX_BYTES;
    text_escape(&shown, quoted);
    error_format(
        why, ERR_DENIED,
        "refused: net \"%s\"\n  the connection's %s%s; connect to each host by its own name", name,
        what, buf_text(&shown));
    return SNI_CHECK_REFUSED;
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

static enum sni_check unreadable(const char *name, struct error *why)
{
    return refuse(name, "TLS greeting cannot be read", span_of(""), why);
}

static enum sni_check judge_server_names(struct span extension, const char *name, struct error *why)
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
    return SNI_CHECK_PASSED;
}

static enum sni_check judge_hello(struct span hello, const char *name, struct error *why)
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
        if (type == TLS_SERVER_NAME && judge_server_names(extension, name, why) != SNI_CHECK_PASSED)
            return SNI_CHECK_REFUSED;
    }
    return SNI_CHECK_PASSED;
}

/* The hello may be spread over several records. */
static enum sni_check judge_tls(struct span bytes, const char *name, struct error *why)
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
    return SNI_CHECK_INCOMPLETE;
}

/*
 * Other protocols start with a little-endian length, which may look like a record. But servers
 * overlook empty records and warnings before the hello, and some take any version.
 */
static bool may_be_tls(struct span bytes)
{
    while (bytes.len > 0) {
        struct span head;
        size_t len = 0;
        if (bytes.data[0] < TLS_FIRST_TYPE || bytes.data[0] > TLS_LAST_TYPE)
            return false;
        if (!bytes_take(&bytes, 3, &head) || !bytes_take_number(&bytes, 2, &len) ||
            (len > 0 && head.data[1] == TLS_MAJOR))
            return true;
        if (len > 0 && head.data[0] == TLS_HANDSHAKE)
            return bytes.len == 0 || bytes.data[0] == TLS_CLIENT_HELLO;
        if (len > TLS_ALERT_BYTES)
            return false;
        if (!bytes_take(&bytes, len, &head))
            return true;
    }
    return true;
}

/* The longest beginning whose bytes are all `within` the set, or all outside it. */
static struct span take_run(struct span *rest, const char *set, bool within)
{
    struct span run = {rest->data, 0};
    while (run.len < rest->len && byte_is_among(run.data[run.len], set) == within)
        run.len++;
    *rest = (struct span){rest->data + run.len, rest->len - run.len};
    return run;
}

static struct span take_word(struct span *rest)
{
    take_run(rest, BLANKS, true);
    return take_run(rest, BLANKS, false);
}

static bool take_line(struct span *rest, bool ended, struct span *line)
{
    if ((!ended && !memchr(rest->data, '\n', rest->len)) || !span_next(rest, '\n', line))
        return false;
    line->len -= line->len > 0 && line->data[line->len - 1] == '\r';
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

/* Servers disagree about where such a line ends, or the one before it. */
static bool is_ambiguous(struct span line)
{
    return byte_is_among(line.data[0], BLANKS) || memchr(line.data, '\r', line.len);
}

static enum sni_check judge_fields(struct span bytes, bool ended, const char *name,
                                   struct error *why)
{
    for (struct span line, field; take_line(&bytes, ended, &line);) {
        if (line.len > 0 && is_ambiguous(line))
            return refuse(name, "HTTP request has a broken line", span_of(""), why);
        if (!span_next(&line, ':', &field))
            return SNI_CHECK_PASSED;
        field = span_trim(field);
        if (span_equals_any_case(field, "host") && !is_host(span_trim(line), name))
            return refuse(name, "HTTP request is for ", span_trim(line), why);
    }
    return SNI_CHECK_INCOMPLETE;
}

static bool names_http(struct span line)
{
    for (struct span word; (word = take_word(&line)).len > 0;)
        if (word.len >= 5 && strncasecmp(word.data, "HTTP/", 5) == 0)
            return true;
    return false;
}

/* Any word can be a method, so only the end of the first line tells HTTP from other text. */
static enum sni_check judge_http(struct span bytes, bool ended, const char *name, struct error *why)
{
    take_run(&bytes, BLANKS "\n", true);
    struct span method = take_run(&bytes, HTTP_TOKEN, true);
    if (method.len > HTTP_METHOD_MAX_BYTES ||
        (bytes.len > 0 && !byte_is_among(bytes.data[0], BLANKS)))
        return SNI_CHECK_PASSED;
    struct span line;
    if (!take_line(&bytes, ended, &line))
        return SNI_CHECK_UNDECIDED;

    struct span target = take_word(&line);
    bool has_fields = names_http(line);
    bool is_oldest_http = span_equals(method, "GET") && memmem(target.data, target.len, "://", 3);
    if (!has_fields && !is_oldest_http)
        return SNI_CHECK_PASSED;
    struct span authority = authority_of(target);
    if (authority.len > 0 && !is_host(authority, name))
        return refuse(name, "HTTP request is for ", authority, why);
    if (memchr(line.data, '\r', line.len))
        return refuse(name, "HTTP request has a broken line", span_of(""), why);
    return has_fields ? judge_fields(bytes, ended, name, why) : SNI_CHECK_PASSED;
}

enum sni_check sni_check_judge(struct span bytes, bool ended, const char *name, struct error *why)
{
    enum sni_check greeting =
        may_be_tls(bytes) ? judge_tls(bytes, name, why) : judge_http(bytes, ended, name, why);
    if (greeting == SNI_CHECK_REFUSED || greeting == SNI_CHECK_PASSED)
        return greeting;
    if (bytes.len >= SNI_CHECK_MAX_BYTES)
        return refuse(name, "greeting is longer than 64 KiB", span_of(""), why);
    return ended ? SNI_CHECK_PASSED : greeting;
}
