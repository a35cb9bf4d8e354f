/* OpenID AuthZEN 1.0: what the policy says of an actor, given the caller's word on attributes. */
#include <string.h>

#include "base/alloc.h"
#include "server/api/routes.h"
#include "server/state/question.h"

#define EVALUATIONS_MAX 1000
#define NAMES_MAX_BYTES ((size_t)1 << 20) /* of one batch, with its defaults written out */

static int echo_request_id(struct call *call, struct error *err)
{
    (void)err;
    const char *id = http_header(call->exchange, "X-Request-ID");
    if (id)
        http_add_header(call->exchange, "X-Request-ID", id);
    return 0;
}

/* The standard has unknown members ignored. */
static int read_body(struct call *call, struct error *err)
{
    if (call_require_type(call, "application/json", err) < 0 ||
        json_parse(http_body(call->exchange), &call->body, err) < 0)
        return -1;
    return json_is_object(call->body) ? 0 : error_set(err, ERR_USAGE, "expected a JSON object");
}

const struct dialect authzen_dialect = {.prepare = echo_request_id, .read_body = read_body};

int authzen_metadata(struct call *call, struct error *err)
{
    (void)err;
    call_put_url(call, "policy_decision_point", "");
    call_put_url(call, "access_evaluation_endpoint", "/access/v1/evaluation");
    call_put_url(call, "access_evaluations_endpoint", "/access/v1/evaluations");
    return 0;
}

/* Gives the member `key` of an entity, whose form it checks. */
static int get_name(const json_t *attributes, const char *entity, const char *key, char **out,
                    struct error *err)
{
    json_t *object = NULL;
    json_t *properties = NULL;
    CLEANUP(string_free) char *type = NULL;
    if (json_get_member(attributes, entity, REQUIRED, JSON_OBJECT, &object, err) < 0)
        return -1;
    if (json_get_text(object, key, REQUIRED, out, err) < 0 ||
        (strcmp(key, "id") == 0 && json_get_text(object, "type", REQUIRED, &type, err) < 0) ||
        json_get_member(object, "properties", OPTIONAL, JSON_OBJECT, &properties, err) < 0)
        return error_wrap(err, "\"%s\"", entity);
    return 0;
}

/* The default policy allows these actions, so an application's "read" must not pass for one. */
static bool is_built_in(const char *name, const char *resource_type)
{
    static const char *const types[SYNTAX_COUNT] = {
        [SYNTAX_PATH] = "file", [SYNTAX_COMMAND] = "command", [SYNTAX_HOST] = "host"};
    enum action action;
    struct error unknown;
    if (action_parse(name, &action, &unknown) < 0 || action == ACTION_APPLICATION)
        return false;
    const char *type = types[action_syntax(action)];
    return strcmp(resource_type, type ? type : name) == 0;
}

static int decide(const struct judge *judge, const char *name, char *resource, struct decision *out,
                  struct error *err)
{
    const json_t *entity = json_object_get(judge->chain.attributes, "resource");
    if (is_built_in(name, json_peek_text(entity, "type")))
        return question_decide(judge, &(struct question){name, .resource = resource}, out, err);
    if (strlen(resource) > REQUEST_MAX_BYTES)
        return error_set(err, ERR_TOO_LARGE, "the resource exceeds %d bytes", REQUEST_MAX_BYTES);
    CLEANUP(string_free) char *application = action_of_application(name);
    const struct request request = {ACTION_APPLICATION, application, .resource = resource};
    chain_decide(&judge->chain, judge->server->state.policy, &request, out);
    return 0;
}

static int evaluate(const struct call *call, const json_t *attributes, json_t **out,
                    struct error *err)
{
    CLEANUP(string_free) char *actor = NULL;
    CLEANUP(string_free) char *name = NULL;
    CLEANUP(string_free) char *resource = NULL;
    json_t *context = NULL;
    if (get_name(attributes, "subject", "id", &actor, err) < 0 ||
        get_name(attributes, "action", "name", &name, err) < 0 ||
        get_name(attributes, "resource", "id", &resource, err) < 0 ||
        json_get_member(attributes, "context", OPTIONAL, JSON_OBJECT, &context, err) < 0)
        return -1;
    if (strlen(actor) > REQUEST_MAX_BYTES || strlen(name) > REQUEST_MAX_BYTES)
        return error_set(err, ERR_TOO_LARGE,
                         "the subject's id or the action's name exceeds %d bytes",
                         REQUEST_MAX_BYTES);

    struct claims claims;
    struct judge judge = judge_for_actor(call->server, actor, &claims);
    judge.chain.attributes = attributes;
    struct decision decision;
    if (decide(&judge, name, resource, &decision, err) < 0)
        return -1;
    *out = json_pack("{sb s{ss so so}}", "decision", decision.effect == EFFECT_ALLOW, "context",
                     "effect", effect_name(decision.effect), "rule", json_bytes(decision.rule),
                     "reason", json_bytes(decision.reason));
    return 0;
}

int authzen_evaluate(struct call *call, struct error *err)
{
    return evaluate(call, call->body, &call->reply, err);
}

/* Batches */

/* An item's entity replaces the default whole. */
static json_t *with_defaults(const json_t *item, const json_t *defaults)
{
    static const char *const entities[] = {"subject", "action", "resource", "context"};
    json_t *attributes = json_object();
    for (size_t i = 0; i < COUNT(entities); i++) {
        json_t *own = json_object_get(item, entities[i]);
        json_t *entity = own && !json_is_null(own) ? own : json_object_get(defaults, entities[i]);
        if (entity)
            json_put(attributes, entities[i], json_incref(entity));
    }
    return attributes;
}

/* A fault in one item is that item's denial. */
static json_t *evaluate_item(const struct call *call, const json_t *attributes)
{
    struct error err;
    json_t *result = NULL;
    if (evaluate(call, attributes, &result, &err) == 0)
        return result;
    return json_pack("{sb s{s{si so}}}", "decision", false, "context", "error", "status", 400,
                     "message", json_bytes(err.message));
}

/* *out is the decision that ends the batch, or NULL. */
static int read_semantic(const json_t *body, const json_t **out, struct error *err)
{
    json_t *options = NULL;
    CLEANUP(string_free) char *name = NULL;
    if (json_get_member(body, "options", OPTIONAL, JSON_OBJECT, &options, err) < 0 ||
        (options && json_get_text(options, "evaluations_semantic", OPTIONAL, &name, err) < 0))
        return -1;
    if (!name || strcmp(name, "execute_all") == 0)
        *out = NULL;
    else if (strcmp(name, "deny_on_first_deny") == 0)
        *out = json_false();
    else if (strcmp(name, "permit_on_first_permit") == 0)
        *out = json_true();
    else
        return error_set(err, ERR_USAGE,
                         "\"evaluations_semantic\" must be execute_all, deny_on_first_deny or "
                         "permit_on_first_permit");
    return 0;
}

int authzen_evaluate_all(struct call *call, struct error *err)
{
    json_t *items = NULL;
    const json_t *last = NULL;
    if (json_get_member(call->body, "evaluations", OPTIONAL, JSON_ARRAY, &items, err) < 0 ||
        read_semantic(call->body, &last, err) < 0)
        return -1;
    if (json_array_size(items) == 0)
        return authzen_evaluate(call, err);

    json_t *results = json_array();
    call_put(call, "evaluations", results);
    for (size_t i = 0, bytes = 0; i < json_array_size(items); i++) {
        if (!json_is_object(json_array_get(items, i)))
            return error_set(err, ERR_USAGE, "evaluation %zu is not an object", i + 1);
        CLEANUP(json_free) json_t *attributes = with_defaults(json_array_get(items, i), call->body);
        bytes += strlen(json_peek_text(json_object_get(attributes, "subject"), "id")) +
                 strlen(json_peek_text(json_object_get(attributes, "action"), "name")) +
                 strlen(json_peek_text(json_object_get(attributes, "resource"), "id"));
        if (json_array_size(items) > EVALUATIONS_MAX || bytes > NAMES_MAX_BYTES)
            return error_set(err, ERR_TOO_LARGE,
                             "a batch holds at most %d evaluations and %zu MiB of ids and names",
                             EVALUATIONS_MAX, NAMES_MAX_BYTES >> 20);
        json_t *result = evaluate_item(call, attributes);
        json_array_append_new(results, result);
        if (json_equal(json_object_get(result, "decision"), last))
            break;
    }
    return 0;
}
