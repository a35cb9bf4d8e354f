#include "server/broker/git_http.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "policy/pattern/name.h"
#include "server/broker/header.h"
#include "tokens/base64.h"

#define PUSH_SERVICE "receive-pack"
#define PASSWORD_MIN_BYTES 8

static const struct {
    const char *method;
    const char *suffix;
    const char *query;
    const char *type_header;
} requests[] = {
    [GIT_LIST_TO_FETCH] = {"GET", "/info/refs", "?service=git-upload-pack", NULL},
    [GIT_FETCH] = {"POST", "/git-upload-pack", "",
                   "Content-Type: application/x-git-upload-pack-request"},
    [GIT_LIST_TO_PUSH] = {"GET", "/info/refs", "?service=git-receive-pack", NULL},
    [GIT_PUSH] = {"POST", "/git-receive-pack", "",
                  "Content-Type: application/x-git-receive-pack-request"},
};

/* No server can read it as the end of the path, or as another service. */
static bool is_plain_repository(const char *path)
{
    for (const char *escape = path; (escape = strchr(escape, '%')); escape++)
        if (!text_starts_with(escape, "%20"))
            return false;
    return !path[strspn(path, NAME_ALNUM "/._-~+@%")] && !strcasestr(path, PUSH_SERVICE) &&
           !strstr(path, "..");
}

enum git_request git_http_classify(const char *method, const char *path, const char *query)
{
    for (enum git_request each = GIT_LIST_TO_FETCH; each <= GIT_PUSH; each++) {
        if (strcmp(method, requests[each].method) != 0 ||
            strcmp(query, requests[each].query) != 0 ||
            !text_ends_with(path, requests[each].suffix))
            continue;
        CLEANUP(string_free)
        char *repository = xstrndup(path, strlen(path) - strlen(requests[each].suffix));
        return is_plain_repository(repository) ? each : GIT_NONE;
    }
    return GIT_NONE;
}

/* Decodes as often as there is anything to decode, in one pass. */
static bool names_push_service(const char *text)
{
    CLEANUP(buf_done) struct buf plain = {0};
    for (; *text; text++) {
        buf_add_char(&plain, *text);
        for (char *end; plain.len >= 3 && (end = plain.data + plain.len - 3)[0] == '%' &&
                        isxdigit((unsigned char)end[1]) && isxdigit((unsigned char)end[2]);) {
            long byte = strtol(end + 1, NULL, 16);
            end[0] = (char)(byte ? byte : '/');
            buf_truncate(&plain, plain.len - 2);
        }
    }
    return strcasestr(buf_text(&plain), "git-" PUSH_SERVICE) != NULL;
}

bool git_http_may_push(const char *method, const char *path, const char *query)
{
    bool only_reads = strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0;
    return only_reads ? strcmp(query, requests[GIT_LIST_TO_PUSH].query) == 0
                      : names_push_service(path) || names_push_service(query);
}

bool git_http_passes_header(enum git_request request, const char *name)
{
    /* With either of these, the remote could read a push in another way than it was judged. */
    if (header_equals(name, "Git-Protocol") || header_equals(name, "Content-Encoding"))
        return request == GIT_LIST_TO_FETCH || request == GIT_FETCH;
    return header_equals(name, "User-Agent") || header_equals(name, "Accept");
}

const char *git_http_type_header(enum git_request request)
{
    return requests[request].type_header;
}

char *git_http_basic(const char *key)
{
    CLEANUP(secret_free) char *pair = xconcat(strchr(key, ':') ? "" : "x-access-token:", key);
    return base64_encode(span_of(pair));
}

const char *git_http_password(const char *key)
{
    /* To mask a short one would damage the packs in which it turns up by chance. */
    const char *colon = strchr(key, ':');
    return colon && strlen(colon + 1) >= PASSWORD_MIN_BYTES ? colon + 1 : key;
}
