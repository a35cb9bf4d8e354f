#include "policy/pattern/secret_route.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "policy/pattern/name.h"
#include "policy/pattern/unicode.h"

#define MAX_DECODINGS 3
#define HEX_DIGITS "0123456789abcdefABCDEF"

/* Not TRACE, whose whole job is to repeat the request. */
bool secret_route_knows_method(struct span method)
{
    for (const char *const *known =
             LIST("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS");
         *known; known++)
        if (span_equals(method, *known))
            return true;
    return false;
}

struct span secret_route_name(const char *text)
{
    return (struct span){text, strcspn(text, " ")};
}

/* Takes one byte or one escape off the text. A percent sign that starts no escape is itself. */
static char next_byte(struct span *text)
{
    const char *at = text->data;
    bool escaped = text->len >= 3 && at[0] == '%' && isxdigit((unsigned char)at[1]) &&
                   isxdigit((unsigned char)at[2]);
    size_t len = escaped ? 3 : 1;
    *text = (struct span){at + len, text->len - len};
    if (escaped)
        return (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
    return at[0];
}

static bool is_printable(char byte)
{
    return byte >= ' ' && byte <= '~';
}

/* Paths that could climb */

static bool has_parent_segment(const char *path)
{
    for (const char *dots = path; (dots = strstr(dots, "..")); dots++)
        if (dots > path && strchr("/\\", dots[-1]) &&
            (!is_printable(dots[2]) || strchr(" +/\\;?#", dots[2])))
            return true;
    return false;
}

static bool starts_overlong_utf8(const unsigned char *at)
{
    return at[0] == 0xc0 || at[0] == 0xc1 || (strchr("\xe0\xf0\xf8\xfc", at[0]) && at[1] == 0x80);
}

/* Some servers drop control characters, and some read %uXXXX or overlong UTF-8 as a dot. */
static bool may_hide_dots(struct span path)
{
    for (const char *at = path.data; at < path.data + path.len; at++)
        if ((unsigned char)*at < ' ' || starts_overlong_utf8((const unsigned char *)at) ||
            (strncasecmp(at, "%u", 2) == 0 && strspn(at + 2, HEX_DIGITS) >= 4))
            return true;
    return false;
}

/* Servers differ in how often they decode, and in what ends a segment. `path` ends in a NUL. */
static bool could_climb(struct span path, int decodings)
{
    if (may_hide_dots(path))
        return true;
    CLEANUP(string_free) char *folded = unicode_fold_compatible(path.data);
    if (has_parent_segment(path.data) || has_parent_segment(folded))
        return true;
    CLEANUP(buf_done) struct buf decoded = {0};
    for (struct span rest = span_of(folded); rest.len > 0;)
        buf_add_char(&decoded, next_byte(&rest));
    return decoded.len < strlen(folded) &&
           (decodings == 0 || could_climb(buf_span(&decoded), decodings - 1));
}

/* Reading */

/* `previous` is NUL at a segment's start. */
static bool may_end_after(char previous)
{
    return previous && previous != ROUTE_ENCODED_SLASH && previous != '.' && previous != ' ';
}

/* Appends the segment, decoded, if it is plain. */
static bool add_plain(struct buf *plain, struct span segment, bool has_wildcards)
{
    size_t start = plain->len;
    char previous = '\0';
    bool is_plain = true;
    buf_add_char(plain, '/');
    while (is_plain && segment.len > 0) {
        bool is_wildcard = has_wildcards && segment.data[0] == '*';
        char byte = next_byte(&segment);
        if (byte == '/')
            is_plain = may_end_after(previous);
        else if (byte == ' ')
            is_plain = previous && previous != ROUTE_ENCODED_SLASH;
        else
            is_plain = is_wildcard || (is_printable(byte) && !strchr("%;\\?#*", byte));
        previous = (char)(byte == '/' ? ROUTE_ENCODED_SLASH : byte);
        buf_add_char(plain, previous);
    }
    if (is_plain && may_end_after(previous))
        return true;
    buf_truncate(plain, start);
    return false;
}

static struct span next_word(const char **text)
{
    struct span word = secret_route_name(*text);
    *text += word.len + strspn(*text + word.len, " ");
    return word;
}

/* All but the name's spelling. */
static int read_route(const char *text, bool has_wildcards, struct secret_route *out,
                      struct error *err)
{
    out->name = next_word(&text);
    if (!*text)
        return 0;
    out->method = next_word(&text);
    if (text[0] != '/')
        return error_set(err, ERR_USAGE,
                         "expected NAME, or NAME METHOD PATH, as in forge GET /repos/shop/**");
    if (!span_equals(out->method, "*") && !secret_route_knows_method(out->method))
        return error_set(err, ERR_USAGE,
                         "the method must be GET, HEAD, POST, PUT, PATCH, DELETE, OPTIONS or *");
    for (const char *at = text; *at; at++)
        if (!is_printable(*at) || strchr(" ?#", *at))
            return error_set(err, ERR_USAGE,
                             "a route's path has no query or fragment, and a space or a byte "
                             "outside ASCII is percent-encoded in it");
    while (text[0] && text[1]) {
        struct span segment = {text + 1, strcspn(text + 1, "/")};
        if (!add_plain(&out->plain, segment, has_wildcards)) {
            out->doubtful = span_of(text);
            break;
        }
        text = segment.data + segment.len;
    }
    return 0;
}

int secret_route_read_request(const char *text, struct secret_route *out, struct error *err)
{
    CLEANUP(string_free) char *name = span_dup(secret_route_name(text));
    return name_check_secret(name, err) < 0 ? -1 : read_route(text, false, out, err);
}

int secret_route_check_below(const char *request, struct error *err)
{
    if (could_climb(span_of(request), MAX_DECODINGS))
        return error_set(err, ERR_USAGE,
                         "the path must stay below the secret's URL: it cannot have \"..\" or a "
                         "control character, in any encoding");
    return 0;
}

int secret_route_read_pattern(const char *text, struct secret_route *out, struct error *err)
{
    if (strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789-*") < secret_route_name(text).len)
        return error_set(err, ERR_USAGE,
                         "a secret's name has lower-case letters, digits and dashes, with * for "
                         "any text; a route follows it after a space, as in forge GET /repos/**");
    if (read_route(text, true, out, err) < 0)
        return -1;
    if (out->doubtful.len > 0)
        return error_set(err, ERR_USAGE,
                         "servers differ on what \"%.100s\" means; name the path above it, with "
                         "/** for all below",
                         out->doubtful.data);
    for (const char *at = buf_text(&out->plain); (at = strstr(at, "**")); at++)
        if (at[-1] != '/' || !strchr("/", at[2]))
            return error_set(err, ERR_USAGE,
                             "** must be a whole segment; write /** for any depth, or * for one");
    return 0;
}

/* Writing */

static void add_name(struct span name, struct buf *out)
{
    for (size_t i = 0; i < name.len; i++)
        if (i == 0 || name.data[i] != '*' || name.data[i - 1] != '*')
            buf_add_char(out, name.data[i]);
}

static void add_encoded(const char *plain, struct buf *out)
{
    for (; *plain; plain++) {
        if (*plain == ' ' || *plain == ROUTE_ENCODED_SLASH)
            buf_add_text(out, *plain == ' ' ? "%20" : "%2F");
        else
            buf_add_char(out, *plain);
    }
}

static bool is_whole(const struct secret_route *route)
{
    return route->method.len == 0 ||
           (span_equals(route->method, "*") && strcmp(buf_text(&route->plain), "/**") == 0);
}

void secret_route_spell(const struct secret_route *route, struct buf *out)
{
    add_name(route->name, out);
    if (is_whole(route))
        return;
    buf_printf(out, " %.*s ", (int)route->method.len, route->method.data);
    add_encoded(buf_text(&route->plain), out);
    if (route->doubtful.len > 0)
        buf_add(out, route->doubtful.data, route->doubtful.len);
    else if (route->plain.len == 0)
        buf_add_char(out, '/');
}

char *secret_route_to_path(const char *pattern)
{
    struct error malformed;
    CLEANUP(secret_route_done) struct secret_route route = {0};
    if (secret_route_read_pattern(pattern, &route, &malformed) < 0)
        return NULL;
    struct span method = is_whole(&route) ? span_of("**") : route.method;
    return xasprintf("%.*s/%.*s%s", (int)route.name.len, route.name.data, (int)method.len,
                     method.data, buf_text(&route.plain));
}

void secret_route_add_example(const char *path, struct buf *out)
{
    struct span rest = span_of(path);
    CLEANUP(secret_route_done) struct secret_route route = {0};
    span_next(&rest, '/', &route.name);
    /* Only "*" in a pattern matches a method that is none, and the same goes for the method "*". */
    if (span_next(&rest, '/', &route.method) && !secret_route_knows_method(route.method))
        route.method = span_of("*");
    if (rest.len > 0)
        buf_printf(&route.plain, "/%s", rest.data);
    secret_route_spell(&route, out);
}

void secret_route_done(struct secret_route *route)
{
    buf_done(&route->plain);
}
