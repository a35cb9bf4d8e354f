#include "server/api/call.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/document/rulebook.h"
#include "policy/pattern/pattern.h"

#define PAGE_DEFAULT 100
#define PAGE_MAX 1000
#define LONG_POLL_MAX_MS 20000

struct call_note {
    struct call_note *next;
    const struct note_kind *kind;
    max_align_t value[];
};

struct call *call_new(struct server *server, struct exchange *exchange, const struct route *route,
                      char *id)
{
    struct call *call = xcalloc(1, sizeof(*call));
    call->server = server;
    call->exchange = exchange;
    call->route = route;
    call->id = id;
    const char *label = http_label(exchange);
    if (label) {
        char *ids = NULL;
        call->confined.ask_s = strtoll(label, &ids, 10);
        call->confined.run = xstrndup(ids + 1, strcspn(ids + 1, " "));
        call->confined.token = xstrdup(strrchr(ids, ' ') + 1);
    }
    return call;
}

void *call_note(struct call *call, const struct note_kind *kind)
{
    struct call_note **link = &call->notes;
    while (*link && (*link)->kind != kind)
        link = &(*link)->next;
    if (!*link) {
        *link = xcalloc(1, sizeof(**link) + kind->size);
        (*link)->kind = kind;
    }
    return (*link)->value;
}

const struct dialect *call_dialect(const struct call *call)
{
    static const struct dialect our_own = {0};
    return call->route->dialect ? call->route->dialect : &our_own;
}

bool call_is_trusted(const struct call *call)
{
    return call->route->access != ACCESS_TOKEN && call->route->access != ACCESS_PUBLIC;
}

void call_wait(struct call *call, bool (*until)(struct call *call, bool last), int64_t timeout_ms)
{
    call->until = until;
    call->waiter.deadline_ms = clock_steady_ms() + timeout_ms;
}

int64_t call_long_poll_ms(const struct call *call)
{
    int64_t third_ms = call->server->options.lease_ms / 3;
    return third_ms < LONG_POLL_MAX_MS ? third_ms : LONG_POLL_MAX_MS;
}

void call_put(struct call *call, const char *key, json_t *value)
{
    if (!call->reply)
        call->reply = json_object();
    json_put(call->reply, key, value);
}

void call_put_decision(struct call *call, const struct decision *decision)
{
    call_put(call, "decision", json_bytes(effect_name(decision->effect)));
    call_put(call, "reason", json_bytes(decision->reason));
    call_put(call, "rule", json_bytes(decision->rule));
}

void call_respond_json(struct call *call)
{
    struct http_response response = {call->status ? call->status : 200, "application/json",
                                     call->reply_text};
    call->reply_text = (struct buf){0};
    if (call->reply)
        json_write(&response.body, call->reply);
    else if (response.body.len == 0)
        buf_add_text(&response.body, "{}");
    http_reply(call->exchange, &response);
}

char *call_url(const struct call *call, const char *path)
{
    const char *host = http_header(call->exchange, "Host");
    return xasprintf("http%s://%s%s", http_transport(call->exchange) == HTTP_TLS ? "s" : "",
                     host ? host : "localhost", path);
}

void call_put_url(struct call *call, const char *key, const char *path)
{
    CLEANUP(string_free) char *url = call_url(call, path);
    call_put(call, key, json_bytes(url));
}

struct span call_authorization(const struct call *call, const char *scheme)
{
    const char *header = http_header(call->exchange, "Authorization");
    size_t len = strlen(scheme);
    bool matches = header && strncasecmp(header, scheme, len) == 0 && header[len] == ' ';
    return span_trim(span_of(matches ? header + len : ""));
}

int call_require_type(const struct call *call, const char *type, struct error *err)
{
    const char *given = http_header(call->exchange, "Content-Type");
    if (!given || strcspn(given, "; \t") != strlen(type) ||
        strncasecmp(given, type, strlen(type)) != 0)
        return error_set(err, ERR_USAGE, "send \"Content-Type: %s\"", type);
    return 0;
}

struct author call_author(const struct call *call)
{
    return (struct author){call->actor, call->token, call->now_s};
}

int call_require(const struct call *call, enum action action, const char *resource,
                 struct error *err)
{
    struct chain chain;
    token_entry_chain(call->bearer, &chain);
    return chain_require(&chain, call->server->state.policy, action, resource, err);
}

bool call_may(const struct call *call, enum action action, const char *resource)
{
    struct error ignored;
    return call_require(call, action, resource, &ignored) == 0;
}

const char *call_scope(const struct call *call)
{
    return call_may(call, ACTION_ADMIN, "tokens") ? NULL : call->token;
}

int call_number(const struct call *call, const char *name, int64_t *out, struct error *err)
{
    const char *text = json_string_value(json_object_get(call->query, name));
    if (text && !text_to_number(span_of(text), INT64_MAX, out))
        return error_set(err, ERR_USAGE, "\"%s\" must be a whole number", name);
    return 0;
}

int call_limit(const struct call *call, size_t *out, struct error *err)
{
    int64_t limit = PAGE_DEFAULT;
    if (call_number(call, "limit", &limit, err) < 0)
        return -1;
    if (limit == 0)
        return error_set(err, ERR_USAGE, "\"limit\" must be at least 1");
    *out = limit < PAGE_MAX ? (size_t)limit : PAGE_MAX;
    return 0;
}

int call_path(const struct call *call, const char *key, enum presence presence, char **out,
              struct error *err)
{
    CLEANUP(string_free) char *text = NULL;
    if (json_get_text(call->body, key, presence, &text, err) < 0)
        return -1;
    if (!text)
        return 0;
    if (text[0] != '/' || strlen(text) >= PATH_MAX)
        return error_set(err, ERR_USAGE, "\"%s\" must be an absolute path of under %d bytes", key,
                         PATH_MAX);
    *out = path_normalize(text);
    return 0;
}

int call_settle_repo(const char *claimed, const char *named, char **out, struct error *err)
{
    if (named && (named[0] != '/' || strlen(named) >= PATH_MAX))
        return error_set(err, ERR_USAGE, "\"repo\" must be an absolute path of under %d bytes",
                         PATH_MAX);
    CLEANUP(string_free) char *normal = named ? path_normalize(named) : NULL;
    if (normal && claimed && strcmp(claimed, normal) != 0)
        return error_set(err, ERR_DENIED,
                         "the token is for the repository %s, not %s; mint one with --repo",
                         claimed, normal);
    *out = normal ? TAKE(normal) : xstrdup_optional(claimed);
    return 0;
}

int call_repo(const struct call *call, char **out, struct error *err)
{
    CLEANUP(string_free) char *named = NULL;
    if (json_get_text(call->body, "repo", OPTIONAL, &named, err) < 0)
        return -1;
    return call_settle_repo(call->bearer->record->claims.repo, named, out, err);
}

static int read_project(const struct call *call, const json_t *lists, struct rights *out,
                        struct error *err)
{
    if (json_expect_keys(lists, LIST("allow", "ask", "deny"), err) < 0)
        return -1;
    for (enum effect effect = EFFECT_DENY; effect <= EFFECT_ALLOW; effect++) {
        CLEANUP(strings_done) struct strings texts = {0};
        if (json_get_strings(lists, effect_name(effect), OPTIONAL, &texts, err) < 0 ||
            rights_add_all(out, effect, &texts, err) < 0)
            return -1;
    }
    for (size_t i = 0; i < out->count; i++)
        if (pattern_is_set(out->items[i].pattern) &&
            sets_check_use(policy_sets(call->server->state.policy), &out->items[i], err) < 0)
            return -1;
    return 0;
}

int call_project(const struct call *call, struct rights *out, struct error *err)
{
    if (call->confined.run) {
        const struct run *run = table_find(&call->server->state.runs_by_id, call->confined.run);
        if (!run)
            return error_set(err, ERR_NOT_FOUND, "run %s has ended", call->confined.run);
        rights_copy(out, &run->project);
        return 0;
    }
    const char *parameter = json_string_value(json_object_get(call->query, "project"));
    CLEANUP(json_free) json_t *parsed = NULL;
    json_t *lists = NULL;
    if (json_get_member(call->body, "project", OPTIONAL, JSON_OBJECT, &lists, err) < 0 ||
        (parameter && json_parse(span_of(parameter), &parsed, err) < 0))
        return -1;
    if ((lists || parsed) && read_project(call, lists ? lists : parsed, out, err) < 0)
        return error_wrap(err, "the rights of the repository's writ.json");
    return 0;
}

void call_confine(struct call *call, const struct run *run, int64_t ask_s)
{
    CLEANUP(string_free) char *label = xasprintf("%" PRId64 " %s %s", ask_s, run->id, run->token);
    http_set_label(call->exchange, label);
}

void call_free(struct call **call)
{
    struct call *freeing = TAKE(*call);
    if (!freeing)
        return;
    free(freeing->id);
    json_decref(freeing->body);
    json_decref(freeing->query);
    json_decref(freeing->form);
    secret_free(&freeing->offered.credential);
    free(freeing->offered.guarded_url);
    proof_done(&freeing->offered.proof);
    free(freeing->confined.run);
    free(freeing->confined.token);
    free(freeing->token);
    free(freeing->actor);
    json_decref(freeing->reply);
    buf_done(&freeing->reply_text);
    json_decref(freeing->problem);
    while (freeing->notes) {
        struct call_note *note = freeing->notes;
        freeing->notes = note->next;
        note->kind->done(note->value);
        free(note);
    }
    free(freeing);
}
