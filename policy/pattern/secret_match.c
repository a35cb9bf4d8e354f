#include "policy/pattern/secret_match.h"

#include <ctype.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "policy/pattern/glob.h"
#include "policy/pattern/secret_route.h"

/* A last segment for both sides, so that a pattern does not cover what lies below its match. */
#define END "/\x1e"

struct pair {
    struct secret_route pattern;
    struct secret_route request;
};

static void pair_done(struct pair *pair)
{
    secret_route_done(&pair->pattern);
    secret_route_done(&pair->request);
}

/* False unless the names match. A stored pattern that is no route matches nothing. */
static bool pair_read(struct pair *pair, const char *pattern, const char *resource)
{
    struct error malformed;
    return glob_text_matches(secret_route_name(pattern), secret_route_name(resource)) &&
           secret_route_read_pattern(pattern, &pair->pattern, &malformed) == 0 &&
           secret_route_read_request(resource, &pair->request, &malformed) == 0;
}

static bool method_matches(const struct pair *pair)
{
    return pair->request.method.len > 0 &&
           glob_segment_matches(pair->pattern.method, pair->request.method);
}

static bool path_matches(const char *pattern, const char *path, glob_segment_matcher *matcher)
{
    CLEANUP(string_free) char *whole_pattern = xconcat(pattern, END);
    CLEANUP(string_free) char *whole_path = xconcat(path, END);
    return glob_path_matches_by(span_of(whole_pattern + 1), span_of(whole_path + 1), matcher);
}

static bool pieces_match(struct span segment, struct span name)
{
    for (struct span glob, piece; span_next(&segment, ROUTE_ENCODED_SLASH, &glob);)
        if (!span_next(&name, ROUTE_ENCODED_SLASH, &piece) || !glob_segment_matches(glob, piece))
            return false;
    return name.len == 0;
}

bool secret_surely_matches(const char *pattern, const char *resource)
{
    if (!strchr(pattern, ' '))
        return glob_text_matches(span_of(pattern), secret_route_name(resource));
    CLEANUP(pair_done) struct pair pair = {0};
    if (!pair_read(&pair, pattern, resource) || !method_matches(&pair))
        return false;
    const char *glob = buf_text(&pair.pattern.plain);
    return (pair.request.doubtful.len == 0 || text_ends_with(glob, "/**")) &&
           path_matches(glob, buf_text(&pair.request.plain), pieces_match);
}

/* Whether the pattern matches `path` or something below it. */
static bool reaches_below(const char *pattern, const char *path)
{
    struct span globs = span_of(pattern + (pattern[0] == '/'));
    struct span names = span_of(path + (path[0] == '/'));
    for (struct span glob, name; span_next(&names, '/', &name);) {
        if (!span_next(&globs, '/', &glob))
            return false;
        if (span_equals(glob, "**"))
            return true;
        if (!glob_segment_matches(glob, name))
            return false;
    }
    return true;
}

static bool reading_matches(const char *pattern, const struct secret_route *request)
{
    const char *path = buf_text(&request->plain);
    return request->doubtful.len > 0 ? reaches_below(pattern, path)
                                     : path_matches(pattern, path, glob_segment_matches);
}

static bool matches_with_any_suffix(const struct pair *pair)
{
    struct span stem = buf_span(&pair->pattern.plain);
    while (stem.len >= strlen("/**") && memcmp(stem.data + stem.len - 3, "/**", 3) == 0)
        stem.len -= strlen("/**");
    CLEANUP(string_free) char *suffixed = xasprintf("%.*s.*", (int)stem.len, stem.data);
    CLEANUP(string_free) char *after_slash = xasprintf("%.*s/.json", (int)stem.len, stem.data);
    return reading_matches(buf_text(&pair->pattern.plain), &pair->request) ||
           (pair->request.doubtful.len == 0 && reading_matches(after_slash, &pair->request)) ||
           (stem.len > 0 && reading_matches(suffixed, &pair->request));
}

static void fold(struct buf *path, char encoded_slash)
{
    for (size_t i = 0; i < path->len; i++) {
        char byte = path->data[i];
        path->data[i] = (char)(byte == ROUTE_ENCODED_SLASH ? encoded_slash
                               : byte == '+'               ? ' '
                                                           : tolower(byte));
    }
}

bool secret_may_match(const char *pattern, const char *resource)
{
    CLEANUP(pair_done) struct pair pair = {0};
    if (!strchr(pattern, ' ') || !pair_read(&pair, pattern, resource))
        return secret_surely_matches(pattern, resource);
    struct span method = pair.request.method;
    if (!method_matches(&pair) && !span_equals(method, "*") &&
        !(span_equals(method, "HEAD") && span_equals(pair.pattern.method, "GET")))
        return false;
    for (const char *slash = (const char[]){ROUTE_ENCODED_SLASH, '/', '\0'}; *slash; slash++) {
        fold(&pair.pattern.plain, *slash);
        fold(&pair.request.plain, *slash);
        if (matches_with_any_suffix(&pair))
            return true;
    }
    return false;
}

char *secret_pattern_for(const char *resource)
{
    struct error malformed;
    CLEANUP(secret_route_done) struct secret_route route = {0};
    if (secret_route_read_request(resource, &route, &malformed) < 0)
        return NULL;
    if (route.doubtful.len > 0)
        buf_add_text(&route.plain, "/**");
    route.doubtful.len = 0;
    struct buf pattern = {0};
    secret_route_spell(&route, &pattern);
    return buf_take(&pattern);
}

const char *secret_doubt(const char *resource)
{
    struct error malformed;
    CLEANUP(secret_route_done) struct secret_route route = {0};
    if (secret_route_read_request(resource, &route, &malformed) < 0)
        return NULL;
    if (span_equals(route.method, "*"))
        return "the request could override its method, as with _method, so it counts as every one";
    return route.doubtful.len > 0 ? "servers differ on what the end of this path means, so it "
                                    "counts as every path that it could be"
                                  : NULL;
}
