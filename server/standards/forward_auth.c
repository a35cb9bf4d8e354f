/* Decides for a reverse proxy whether a request may reach the service behind it. */
#include <ctype.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "policy/pattern/name.h"
#include "server/api/routes.h"
#include "server/broker/header.h"
#include "server/state/question.h"

/* With one of these, some services act on another method or path than the request line's. */
static const char *const overrides[] = {"X-HTTP-Method-Override", "X-HTTP-Method",
                                        "X-Method-Override", "X-Original-URL", "X-Rewrite-URL"};

static int read_request(struct call *call, struct error *err)
{
    const char *uri = http_header(call->exchange, "X-Forwarded-Uri");
    const char *scheme = http_header(call->exchange, "X-Forwarded-Proto");
    const char *host = http_header(call->exchange, "X-Forwarded-Host");
    call->offered.guarded_method = http_header(call->exchange, "X-Forwarded-Method");
    if (!uri || !scheme || !host || !call->offered.guarded_method)
        return error_set(err, ERR_USAGE,
                         "the proxy must send X-Forwarded-Method, X-Forwarded-Proto, "
                         "X-Forwarded-Host and X-Forwarded-Uri");
    call->offered.guarded_url = xasprintf("%s://%s%s", scheme, host, uri);
    if (call->id[strspn(call->id, NAME_ALNUM "._-")])
        return error_set(err, ERR_USAGE, "a service's name is letters, digits and . _ -");
    return 0;
}

const struct dialect forward_auth_dialect = {.prepare = read_request};

static bool has_escape(const char *path)
{
    for (const char *at = path; (at = strchr(at, '%')); at++)
        if (isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]))
            return true;
    return false;
}

static bool is_plain_text(struct span text)
{
    for (size_t at = 0, len = 0; at < text.len; at += len) {
        uint32_t character = 0;
        len = utf8_decode((struct span){text.data + at, text.len - at}, &character);
        if (len == 0 || character < ' ' || character == 0x7f)
            return false;
    }
    return true;
}

/*
 * Services disagree on what these mean, so no one normal form is safe: the path that was judged
 * might not be the one that is served. Gives NULL, or what is wrong.
 */
static const char *decode_path(const char *uri, struct buf *out)
{
    CLEANUP(string_free) char *sent = xstrndup(uri, strcspn(uri, "?"));
    if (sent[0] != '/' || !text_percent_decode(sent, out) || !is_plain_text(buf_span(out)))
        return "no leading slash, a broken escape, a control character or invalid UTF-8";
    const char *path = buf_text(out);
    if (strcasestr(sent, "%2f") || has_escape(path))
        return "an encoded slash, or an escape that is encoded twice";
    if (strpbrk(path, "\\;?#"))
        return "a backslash, a semicolon, a question mark or a hash sign";
    CLEANUP(string_free) char *closed = xasprintf("%s/", path);
    if (strstr(path, "//") || strstr(closed, "/./") || strstr(closed, "/../"))
        return "an empty segment, . or ..";
    return NULL;
}

static int read_resource(const struct call *call, char **out, struct error *err)
{
    CLEANUP(strings_done) struct strings headers = {0};
    http_headers(call->exchange, &headers);
    for (size_t i = 0; i < headers.count; i += 2)
        if (header_is_among(headers.items[i], overrides, COUNT(overrides)))
            return error_set(err, ERR_DENIED, "refused: the request has the header %s",
                             headers.items[i]);
    CLEANUP(buf_done) struct buf path = {0};
    const char *fault = decode_path(http_header(call->exchange, "X-Forwarded-Uri"), &path);
    if (fault)
        return error_set(err, ERR_DENIED, "refused: the path has %s; spell it plainly", fault);
    *out = xasprintf("%s%s", call->id, buf_text(&path));
    return 0;
}

static void make_lower_case(char *text)
{
    for (; *text; text++)
        *text = (char)tolower((unsigned char)*text);
}

/* Needs no allow, but must meet no deny and no ask. */
static int require_unopposed(const struct judge *judge, const char *action, const char *resource,
                             struct error *err)
{
    CLEANUP(request_done) struct request request = {0};
    if (request_parse(action, resource, NULL, &request, err) < 0)
        return -1;
    request.implied = true;
    struct decision decision;
    chain_decide(&judge->chain, judge->server->state.policy, &request, &decision);
    return decision_require(&decision, &request, err);
}

/* Many services take no notice of case or of a final slash. */
static int require_aliases(const struct judge *judge, const char *action, const char *resource,
                           struct error *err)
{
    CLEANUP(strings_done) struct strings aliases = {0};
    for (int lower = 0; lower <= 1; lower++) {
        char *bare = xstrndup(resource, strlen(resource) - text_ends_with(resource, "/"));
        if (lower)
            make_lower_case(strchrnul(bare, '/'));
        strings_adopt(&aliases, xasprintf("%s/", bare));
        strings_adopt(&aliases, bare);
    }
    for (size_t i = 0; i < aliases.count; i++)
        if (require_unopposed(judge, action, aliases.items[i], err) < 0)
            return -1;
    return 0;
}

static int decide(struct call *call, struct error *err)
{
    const char *method = call->offered.guarded_method;
    CLEANUP(string_free)
    char *action = xasprintf("http.%s", strcasecmp(method, "HEAD") == 0 ? "get" : method);
    make_lower_case(action);
    CLEANUP(string_free) char *resource = NULL;
    CLEANUP(request_done) struct request request = {0};
    if (read_resource(call, &resource, err) < 0 ||
        request_parse(action, resource, NULL, &request, err) < 0)
        return -1;

    struct judge judge = judge_for(call->server, call->bearer);
    struct decision decision;
    chain_decide(&judge.chain, call->server->state.policy, &request, &decision);
    if (decision_require(&decision, &request, err) < 0 ||
        require_aliases(&judge, action, resource, err) < 0)
        return -1;
    call_put_decision(call, &decision);
    return 0;
}

int forward_auth_decide(struct call *call, struct error *err)
{
    /* To a proxy, any status but 401 and 403 is a fault of ours. */
    if (decide(call, err) < 0)
        return error_set(err, ERR_DENIED, "%s", err->message);
    http_add_header(call->exchange, "X-Writ-Actor", call->actor);
    http_add_header(call->exchange, "X-Writ-Token", call->token);
    return 0;
}
