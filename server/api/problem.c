#include "server/api/problem.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

struct http_status {
    unsigned number;
    const char *title;
};

static struct http_status status_of(enum error_code code)
{
    switch (code) {
    case ERR_USAGE:
    case ERR_UNSUPPORTED:
        return (struct http_status){400, "Bad Request"};
    case ERR_NO_TOKEN:
    case ERR_MALFORMED:
    case ERR_BAD_SIGNATURE:
    case ERR_UNKNOWN_KEY:
    case ERR_EXPIRED:
    case ERR_REVOKED:
    case ERR_BAD_PROOF:
    case ERR_NEEDS_NONCE:
        return (struct http_status){401, "Unauthorized"};
    case ERR_DENIED:
    case ERR_NEEDS_APPROVAL:
    case ERR_OVER_BUDGET:
        return (struct http_status){403, "Forbidden"};
    case ERR_NOT_FOUND:
        return (struct http_status){404, "Not Found"};
    case ERR_CONFLICT:
        return (struct http_status){409, "Conflict"};
    case ERR_STALE:
        return (struct http_status){412, "Precondition Failed"};
    case ERR_TOO_LARGE:
        return (struct http_status){413, "Content Too Large"};
    case ERR_RATE_LIMITED:
        return (struct http_status){429, "Too Many Requests"};
    case ERR_UNREACHABLE:
        return (struct http_status){503, "Service Unavailable"};
    case ERR_INTERNAL:
    case ERR_SYSTEM:
        break;
    }
    return (struct http_status){500, "Internal Server Error"};
}

static void reply(struct exchange *exchange, struct http_status status, const struct error *err,
                  json_t *members)
{
    /* Git shows its user the body of a failure only if that is plain text. */
    const char *agent = http_header(exchange, "User-Agent");
    if (agent && text_starts_with(agent, "git/")) {
        struct http_response response = {status.number, "text/plain; charset=utf-8", {0}};
        buf_printf(&response.body, "writ: %s\n", err->message);
        http_reply(exchange, &response);
        return;
    }
    CLEANUP(json_free) json_t *problem = json_object();
    json_put(problem, "status", json_integer(status.number));
    json_put(problem, "code", json_bytes(error_code_name(err->code)));
    json_put(problem, "title", json_bytes(status.title));
    json_put(problem, "detail", json_bytes(err->message));
    if (members)
        json_object_update(problem, members);
    struct http_response response = {status.number, "application/problem+json", {0}};
    json_write(&response.body, problem);
    http_reply(exchange, &response);
}

unsigned problem_status(enum error_code code)
{
    return status_of(code).number;
}

void problem_challenge(struct exchange *exchange, enum error_code code)
{
    const char *given = http_header(exchange, "Authorization");
    bool of_proof = code == ERR_BAD_PROOF || code == ERR_NEEDS_NONCE;
    CLEANUP(string_free) char *challenge = NULL;
    if (of_proof || (given && strncasecmp(given, "DPoP ", strlen("DPoP ")) == 0))
        challenge = xasprintf("DPoP error=\"%s\", algs=\"EdDSA Ed25519\"",
                              of_proof ? error_code_name(code) : "invalid_token");
    else
        challenge = xstrdup(code == ERR_NO_TOKEN ? "Bearer" : "Bearer error=\"invalid_token\"");
    http_add_header(exchange, "WWW-Authenticate", challenge);
}

void problem_reply(struct exchange *exchange, const struct error *err, json_t *members)
{
    struct http_status status = status_of(err->code);
    if (status.number == 401)
        problem_challenge(exchange, err->code);
    reply(exchange, status, err, members);
}

void problem_reply_no_route(struct exchange *exchange, const char *methods)
{
    struct error err;
    const char *path = http_path(exchange);
    if (!methods[0]) {
        error_format(&err, ERR_NOT_FOUND, "there is no route %.200s", path);
        problem_reply(exchange, &err, NULL);
        return;
    }
    error_format(&err, ERR_USAGE, "%.200s takes only %s", path, methods);
    http_add_header(exchange, "Allow", methods);
    reply(exchange, (struct http_status){405, "Method Not Allowed"}, &err, NULL);
}
