/* HTTP as the client reads it, and the parts of a request that the server reads itself. */
#include "base/path.h"
#include "base/text.h"
#include "client/address.h"
#include "client/reply.h"
#include "server/api/routes.h"
#include "server/broker/binding.h"
#include "server/broker/mask.h"
#include "server/broker/method_override.h"
#include "server/standards/oauth_wire.h"
#include "server/state/question.h"
#include "tests/fuzz/fuzz.h"

#define KEY "sk-sk-key"

/* The linker puts these in the place of the server's own. An exchange is the input itself. */
#define WRAPPER(type, name, parameters)                   \
    type wrap_##name parameters __asm__("__wrap_" #name); \
    type wrap_##name parameters

/* The first field is headers, each "NAME:VALUE" and a newline. */
static struct strings headers;

WRAPPER(const char *, http_header, (const struct exchange *exchange, const char *name))
{
    (void)exchange;
    for (size_t i = 0, len = strlen(name); i < headers.count; i++)
        if (text_starts_with(headers.items[i], name) && headers.items[i][len] == ':')
            return headers.items[i] + len + 1;
    return NULL;
}

WRAPPER(void, http_headers, (const struct exchange *exchange, struct strings *out))
{
    (void)exchange;
    for (size_t i = 0; i < headers.count; i++) {
        strings_add_span(out, (struct span){headers.items[i], strcspn(headers.items[i], ":")});
        strings_add(out, "");
    }
}

WRAPPER(struct span, http_body, (const struct exchange *exchange))
{
    return span_of(((const struct input *)exchange)->fields[1]);
}

WRAPPER(void, http_add_header, (struct exchange * exchange, const char *name, const char *value))
{
    (void)exchange, (void)name, (void)value;
}

WRAPPER(struct judge, judge_for, (struct server * server, const struct token_entry *bearer))
{
    static struct right items[] = {
        {EFFECT_ALLOW, ACTION_APPLICATION, "http.get", "app/public/*"},
        {EFFECT_DENY, ACTION_APPLICATION, "http.get", "app/public/key"},
    };
    static struct rights rights = {.items = items, .count = COUNT(items)};
    (void)bearer;
    return (struct judge){.server = server,
                          .chain = {.links = {{"id", "web", &rights}}, .count = 1}};
}

static struct call *call_for(const struct input *input)
{
    strings_done(&headers);
    struct span rest = span_of(input->fields[0]);
    for (struct span line; span_next(&rest, '\n', &line);)
        strings_add_span(&headers, line);
    struct call *call = xcalloc(1, sizeof(*call));
    call->exchange = (struct exchange *)input;
    return call;
}

static void fuzz_form(const struct input *input)
{
    struct error err = {0};
    struct route route = {.fields = LIST("token", "client_secret")};
    CLEANUP(call_free) struct call *call = call_for(input);
    call->route = &route;
    if (accepted(oauth_read_form(call, &err), &err) &&
        accepted(oauth_read_client(call, &err), &err))
        HOLDS(json_expect_keys(call->form, route.fields, &err) == 0);
}

/* What is allowed lies below /public for a service that decodes once, or twice, and normalises. */
static void fuzz_forwarded(const struct input *input)
{
    static struct server server;
    struct error err = {0};
    if (!server.state.policy)
        HOLDS(policy_parse(span_of("{\"rules\":[{\"effect\":\"allow\",\"actor\":\"*\","
                                   "\"action\":\"http.get\",\"resource\":\"*\"}]}"),
                           &server.state.policy, &err) == 0);
    CLEANUP(call_free) struct call *call = call_for(input);
    call->server = &server;
    call->id = xstrdup("app");
    if (!accepted(forward_auth_dialect.prepare(call, &err), &err) ||
        !accepted(forward_auth_decide(call, &err), &err))
        return;
    const char *uri = wrap_http_header(NULL, "X-Forwarded-Uri");
    CLEANUP(string_free) char *path = xstrndup(uri, strcspn(uri, "?"));
    CLEANUP(buf_done) struct buf once = {0};
    CLEANUP(buf_done) struct buf twice = {0};
    HOLDS(text_percent_decode(path, &once));
    bool decodes_again = text_percent_decode(buf_text(&once), &twice);
    CLEANUP(string_free) char *served = path_normalize(buf_text(decodes_again ? &twice : &once));
    HOLDS(path_below("/public", served) && strcasecmp(served, "/public/key") != 0);
}

/* Fields: a secret's binding, and a path that a client asks for. */
static void fuzz_binding(const struct input *input)
{
    struct error err = {0};
    CLEANUP(json_free) json_t *object = json_or_null(input->fields[0]);
    CLEANUP(binding_done) struct binding binding = {0};
    CLEANUP(string_free) char *url = NULL;
    CLEANUP(string_free) char *route = xconcat("name GET ", input->fields[1]);
    CLEANUP(request_done) struct request judged = {0};
    if (input->fields[1][0] != '/' ||
        !accepted(request_make(ACTION_SECRET, route, NULL, &judged, &err), &err) ||
        !accepted(binding_read("name", object, &binding, &err), &err) ||
        !accepted(binding_target(&binding, input->fields[1], "", &url, &err), &err))
        return;
    HOLDS(!strpbrk(url, " \r\n") && !strpbrk(binding.header, ": \r\n"));
    CLEANUP(buf_done) struct buf path = {0};
    buf_add_text(&path, "/top");
    if (text_percent_decode(input->fields[1], &path)) {
        CLEANUP(string_free) char *served = path_normalize(path.data);
        HOLDS(path_below("/top", served));
    }
}

/* However an upstream's answer is cut up, which here is at each NUL, the key is not passed on. */
static void fuzz_mask(const struct input *input)
{
    CLEANUP(buf_done) struct buf held = {0};
    CLEANUP(buf_done) struct buf passed = {0};
    struct span rest = input->bytes;
    for (struct span piece; span_next(&rest, '\0', &piece);) {
        buf_add(&held, piece.data, piece.len);
        size_t len = mask_apply(&held, span_of(KEY));
        buf_add(&passed, buf_text(&held), len);
        buf_consume(&held, len);
    }
    buf_add(&passed, buf_text(&held), held.len);
    HOLDS(!strstr(buf_text(&passed), KEY));
}

/* A head means the same however much of what follows it has arrived. */
static void fuzz_reply(const struct input *input)
{
    struct error err = {0};
    struct reply_head head = {0};
    struct reply_head alone = {0};
    if (!accepted(reply_parse_head(input->bytes, &head, &err), &err) || head.len == 0)
        return;
    HOLDS(head.len <= input->bytes.len && head.body_len <= REPLY_BODY_MAX_BYTES);
    HOLDS(reply_parse_head((struct span){input->bytes.data, head.len - 1}, &alone, &err) == 0);
    HOLDS(alone.len == 0);
    HOLDS(reply_parse_head((struct span){input->bytes.data, head.len}, &alone, &err) == 0);
    HOLDS(alone.len == head.len && alone.status == head.status && alone.body_len == head.body_len);

    struct span rest = {input->bytes.data + head.len, input->bytes.len - head.len};
    CLEANUP(json_free) json_t *body = NULL;
    if (accepted(reply_parse_body(head.status, rest, &body, &err), &err))
        HOLDS(json_is_object(body) && (head.status < 300 || json_object_get(body, "detail")));
}

/* Each has one spelling, and only loopback goes without TLS. */
static void fuzz_addresses(const struct input *input)
{
    struct error err = {0};
    CLEANUP(strings_done) struct strings urls = {0};
    address_split_list(input->fields[0], &urls);
    for (size_t i = 0; i < urls.count && i < 8; i++) {
        CLEANUP(address_done) struct address address = {0};
        CLEANUP(address_done) struct address again = {0};
        if (!accepted(address_parse(urls.items[i], &address, &err), &err))
            continue;
        HOLDS(address_parse(address.url, &again, &err) == 0 && same_text(again.url, address.url));
        HOLDS(address.transport != TRANSPORT_LOOPBACK || same_text(address.host, "::1") ||
              (text_starts_with(address.host, "127.") &&
               !address.host[strspn(address.host, "0123456789.")]));
    }
}

/* The search of a JSON body finds what a parser would. */
static void fuzz_override(const struct input *input)
{
    method_override_in_body("urlencoded", input->bytes);
    method_override_in_body("multipart", input->bytes);
    CLEANUP(json_free) json_t *body = json_or_null(input->fields[0]);
    HOLDS(method_override_in_body("json", span_of(input->fields[0])) ||
          !json_object_get(body, "_method"));
}

const struct parser parsers[] = {
    {'r', fuzz_reply},   {'a', fuzz_addresses}, {'f', fuzz_form},     {'x', fuzz_forwarded},
    {'b', fuzz_binding}, {'m', fuzz_mask},      {'o', fuzz_override}, {0},
};
