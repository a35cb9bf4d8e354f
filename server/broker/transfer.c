#include "server/broker/transfer.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/home.h"
#include "base/text.h"
#include "policy/pattern/name.h"
#include "server/broker/git_push.h"
#include "server/broker/header.h"
#include "server/broker/libcurl.h"
#include "server/broker/mask.h"

#define CONNECT_TIMEOUT_S 30L
#define SILENCE_TIMEOUT_S 900L
#define MAX_REPLY_HEADERS 100

/* The request */

static bool goes_upstream(const struct transfer_plan *plan, const char *name, const char *value)
{
    /* A reply in pieces or in an encoding could carry the key past the mask. */
    static const char *const withheld[] = {
        "Accept-Encoding",
        "Range",
        "If-Range",
        "Authorization",
        "DPoP",
        /* With these, some servers pick another site or path than the URL names. */
        "Forwarded",
        "Path-Info",
        "Script-Name",
        "X-Script-Name",
        "X-Forwarded-Script-Name",
        "X-Forwarded-Host",
        "X-Forwarded-Path",
        "X-Forwarded-Prefix",
        "X-Forwarded-Uri",
        "X-Envoy-Original-Path",
        "X-Original-URI",
        "X-Original-URL",
        "X-Rewrite-URL",
        /* With these, another method than was judged. */
        "X-Forwarded-Method",
        "X-Original-Method",
        "X-HTTP-Method",
        "X-HTTP-Method-Override",
        "X-Method-Override",
    };
    if (plan->git && !git_http_passes_header(plan->git, name))
        return false;
    return !header_is_local(name) && !header_is_among(name, withheld, COUNT(withheld)) &&
           !header_equals(name, plan->binding->header) && !name[strspn(name, NAME_ALNUM "-_")] &&
           header_value_passes(value, plan->credential);
}

static void add_line(struct transfer *transfer, const char *line)
{
    transfer->headers = libcurl->slist_append(transfer->headers, line);
    if (!transfer->headers)
        abort();
}

static void add_headers(struct transfer *transfer, const struct transfer_plan *plan)
{
    CLEANUP(strings_done) struct strings given = {0};
    http_headers(transfer->exchange, &given);
    for (size_t i = 0; i < given.count; i += 2) {
        CLEANUP(secret_free) char *line = xasprintf("%s: %s", given.items[i], given.items[i + 1]);
        if (goes_upstream(plan, given.items[i], given.items[i + 1]))
            add_line(transfer, line);
    }
    const struct binding *binding = plan->binding;
    CLEANUP(secret_free)
    char *real =
        xasprintf("%s: %s%s%s", binding->header, binding->scheme, binding->scheme[0] ? " " : "",
                  transfer->basic ? transfer->basic : plan->key);
    add_line(transfer, real);
    add_line(transfer, "Accept-Encoding: identity");

    /* A name alone stops libcurl from adding that header. */
    add_line(transfer, "Expect:");
    const char *type = git_http_type_header(plan->git);
    add_line(transfer, type ? type : "Content-Type:");
}

/* The reply */

static size_t mask(const struct transfer *transfer, struct buf *bytes)
{
    size_t ready = transfer->basic ? mask_apply(bytes, span_of(transfer->basic)) : bytes->len;
    size_t ready_too = mask_apply(bytes, span_of(transfer->key));
    return MIN(ready, ready_too);
}

static void begin_reply(struct transfer *transfer, long status)
{
    /* At a 401 git would ask for a password, which is of no use here. */
    status = transfer->git && status == 401 ? 403 : status;
    char **headers = transfer->reply_headers.items;
    for (size_t i = 0; i < transfer->reply_headers.count; i += 2)
        http_add_header(transfer->exchange, headers[i], headers[i + 1]);
    transfer->stream = stream_reply(TAKE(transfer->exchange), (unsigned)status);
}

/* The mask cannot read an encoded body, and a small one could decode to more than memory holds. */
static bool names_encoding(const char *name, struct span value)
{
    CLEANUP(string_free) char *coding = span_dup(span_trim(value));
    if (header_equals(name, "Transfer-Encoding"))
        return strcasecmp(coding, "chunked") != 0;
    return header_equals(name, "Content-Encoding") && coding[0] &&
           strcasecmp(coding, "identity") != 0;
}

static void keep_header(struct transfer *transfer, struct span line)
{
    /* A cookie could stand in for the key. The others are about the body or the host upstream. */
    static const char *const withheld[] = {"Set-Cookie", "Content-Encoding", "Cache-Control",
                                           "Alt-Svc", "Strict-Transport-Security"};
    CLEANUP(buf_wipe) struct buf masked = {0};
    buf_add(&masked, line.data, line.len);
    mask(transfer, &masked);
    struct span value = buf_span(&masked);
    struct span piece = {0};
    CLEANUP(string_free) char *name = span_next(&value, ':', &piece) ? span_dup(piece) : NULL;
    transfer->encoded |= name && names_encoding(name, value);
    if (!name || name[strspn(name, NAME_ALNUM "-_")] || header_is_local(name) ||
        header_is_among(name, withheld, COUNT(withheld)))
        return;
    strings_add(&transfer->reply_headers, name);
    strings_add_span(&transfer->reply_headers, span_trim(value));
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the type is libcurl's */
static size_t on_header(char *data, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    struct span line = span_trim((struct span){data, size * count});
    long status = 0;
    libcurl->easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &status);
    if (transfer->stream || status < 200)
        return size * count; /* a trailer, or an interim reply */
    if (status > 599 || transfer->encoded || transfer->reply_headers.count / 2 > MAX_REPLY_HEADERS)
        return 0;
    if (line.len == 0)
        begin_reply(transfer, status);
    else
        keep_header(transfer, line);
    return size * count;
}

static size_t on_body(char *data, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    if (!transfer->stream)
        return 0;
    transfer->paused = !stream_has_room(transfer->stream);
    if (transfer->paused)
        return CURL_WRITEFUNC_PAUSE;
    buf_add(&transfer->held, data, size * count);
    if (transfer->awaits_capabilities && !git_push_ask_for_whole_pack(&transfer->held))
        return size * count;
    transfer->awaits_capabilities = false;
    size_t ready = mask(transfer, &transfer->held);
    stream_write(transfer->stream, (struct span){transfer->held.data, ready});
    buf_consume(&transfer->held, ready);
    return size * count;
}

/* Setting up and ending */

#define SET(option, value) \
    (libcurl->easy_setopt(transfer->curl, CURLOPT_##option, value) == CURLE_OK)

/* Otherwise, to cut a request whose name is being resolved stops the thread until that is done. */
static void ask_for_prompt_cut(struct transfer *transfer)
{
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    (void)SET(QUICK_EXIT, 1L); /* the library that was loaded may be older */
#else
    (void)transfer;
#endif
}

#if CURL_AT_LEAST_VERSION(7, 80, 0)
/* NOLINTNEXTLINE(readability-non-const-parameter): the type is libcurl's */
static int on_attempt(void *context, char *peer, char *local, int peer_port, int local_port)
{
    (void)peer, (void)local, (void)peer_port, (void)local_port;
    struct transfer *transfer = context;
    return ++transfer->attempts == 1 ? CURL_PREREQFUNC_OK : CURL_PREREQFUNC_ABORT;
}
#endif

/* If a reused connection dies with no reply, libcurl sends again what may have taken effect. */
static void forbid_repeat(struct transfer *transfer)
{
#if CURL_AT_LEAST_VERSION(7, 80, 0)
    (void)(SET(PREREQDATA, transfer) && SET(PREREQFUNCTION, on_attempt));
#else
    (void)transfer;
#endif
}

static bool set_route(struct transfer *transfer, const char *url)
{
    const char *authorities = setting_of("SSL_CERT_FILE");
    return SET(URL, url) && SET(PATH_AS_IS, 1L) && SET(FOLLOWLOCATION, 0L) && SET(NOSIGNAL, 1L) &&
           SET(HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) && SET(SUPPRESS_CONNECT_HEADERS, 1L) &&
           SET(CONNECTTIMEOUT, CONNECT_TIMEOUT_S) && SET(LOW_SPEED_LIMIT, 1L) &&
           SET(LOW_SPEED_TIME, SILENCE_TIMEOUT_S) && SET(TCP_KEEPALIVE, 1L) &&
           (text_starts_with(url, "https://") || SET(PROXY, "")) && /* a proxy would see the key */
           (!authorities || SET(CAINFO, authorities));
}

static bool set_request(struct transfer *transfer, const char *method)
{
    bool takes_body = method[0] == 'P';
    bool has_body = transfer->body.len > 0 || takes_body;
    if (strcmp(method, "HEAD") == 0)
        return SET(NOBODY, 1L);
    /* A body that is left unread could pose as a request, and take in the next one with its key. */
    bool is_last = has_body && (!takes_body || transfer->git);
    return SET(CUSTOMREQUEST, method) && SET(FORBID_REUSE, (long)is_last) &&
           (!has_body || (SET(POSTFIELDSIZE_LARGE, (curl_off_t)transfer->body.len) &&
                          SET(POSTFIELDS, buf_text(&transfer->body))));
}

static bool set_reply(struct transfer *transfer)
{
    return SET(HEADERFUNCTION, on_header) && SET(HEADERDATA, transfer) &&
           SET(WRITEFUNCTION, on_body) && SET(WRITEDATA, transfer) &&
           SET(ERRORBUFFER, transfer->failure) && SET(PRIVATE, transfer);
}

int transfer_new(const struct transfer_plan *plan, struct exchange *exchange, struct transfer **out,
                 struct error *err)
{
    const char *method = http_method(exchange);
    CLEANUP(transfer_free) struct transfer *transfer = xcalloc(1, sizeof(*transfer));
    *transfer = (struct transfer){xstrdup(plan->token),
                                  xstrdup(plan->secret),
                                  xstrdup(plan->key),
                                  libcurl->easy_init(),
                                  .route = xstrdup(plan->route),
                                  .authority = plan->authority,
                                  .body = http_take_body(exchange),
                                  .exchange = exchange};
    transfer->git = plan->git;
    transfer->awaits_capabilities = plan->git == GIT_LIST_TO_PUSH;
    if (plan->git && strcasecmp(plan->binding->scheme, "Basic") == 0) {
        transfer->basic = git_http_basic(plan->key);
        secret_free(&transfer->key);
        transfer->key = xstrdup(git_http_password(plan->key));
    }
    add_headers(transfer, plan);
    ask_for_prompt_cut(transfer);
    if (strcmp(method, "POST") == 0 || strcmp(method, "PATCH") == 0)
        forbid_repeat(transfer);
    if (!SET(HTTPHEADER, transfer->headers) || !set_route(transfer, plan->url) ||
        !set_request(transfer, method) || !set_reply(transfer))
        return error_set(err, ERR_SYSTEM, "libcurl refuses the request's options");
    *out = TAKE(transfer);
    return 0;
}

void transfer_resume(struct transfer *transfer)
{
    if (!transfer->paused || !stream_has_room(transfer->stream))
        return;
    transfer->paused = false;
    libcurl->easy_pause(transfer->curl, CURLPAUSE_CONT);
}

bool transfer_is_abandoned(struct transfer *transfer)
{
    return transfer->stream ? stream_is_abandoned(transfer->stream)
                            : http_is_abandoned(transfer->exchange);
}

void transfer_cut(struct transfer *transfer, const struct error *why)
{
    if (transfer->exchange)
        http_refuse(TAKE(transfer->exchange), why);
    stream_cut(&transfer->stream);
}

static const char *cause_of(const struct transfer *transfer, CURLcode result)
{
    if (transfer->encoded)
        return "it encoded its reply, though asked not to";
    if (transfer->attempts > 1)
        return "it closed the connection, and may have acted on the request";
    return transfer->failure[0] ? transfer->failure : libcurl->easy_strerror(result);
}

void transfer_conclude(struct transfer *transfer, CURLcode result)
{
    if (result == CURLE_OK && transfer->stream) {
        mask(transfer, &transfer->held);
        stream_write(transfer->stream, buf_span(&transfer->held));
        stream_finish(&transfer->stream);
        return;
    }
    CLEANUP(buf_wipe) struct buf cause = {0};
    buf_add_text(&cause, cause_of(transfer, result));
    size_t whole_words = mask(transfer, &cause);
    if (cause.len >= CURL_ERROR_SIZE - 2) /* libcurl has cut it short, perhaps in mid-key */
        buf_truncate(&cause, whole_words);
    struct error why;
    error_format(&why, ERR_UNREACHABLE, "no reply from the upstream of the secret \"%s\": %s",
                 transfer->secret, buf_text(&cause));
    transfer_cut(transfer, &why);
}

void transfer_free(struct transfer **transfer)
{
    struct transfer *freeing = TAKE(*transfer);
    if (!freeing)
        return;
    libcurl->easy_cleanup(freeing->curl);
    for (struct curl_slist *line = freeing->headers; line; line = line->next)
        explicit_bzero(line->data, strlen(line->data));
    libcurl->slist_free_all(freeing->headers);
    strings_done(&freeing->reply_headers);
    buf_done(&freeing->body);
    buf_wipe(&freeing->held);
    secret_free(&freeing->key);
    secret_free(&freeing->basic);
    free(freeing->route);
    free(freeing->secret);
    free(freeing->token);
    free(freeing);
}
