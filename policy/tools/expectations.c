#include "policy/tools/expectations.h"

#include "base/alloc.h"
#include "base/path.h"
#include "policy/decide/chain.h"
#include "policy/pattern/name.h"

#define DEFAULT_ACTOR "agent"

struct policy_tester {
    const struct policy *policy;
    const char *home;
    const char *repo; /* for tests that name none */
    json_t *failures;
    json_int_t passed;
};

struct expected_decision {
    size_t number;
    char *actor;
    char *action;
    struct strings resources;
    enum effect effect;
    json_t *attributes; /* borrowed, or NULL */
    char *repo;
    bool personal;
    bool obeyed;
};

static void expectation_done(struct expected_decision *expectation)
{
    string_free(&expectation->actor);
    string_free(&expectation->action);
    string_free(&expectation->repo);
    strings_done(&expectation->resources);
}

static int get_word(const json_t *value, const char *key, enum presence presence, char **out,
                    struct error *err)
{
    if (json_get_text(value, key, presence, out, err) < 0)
        return -1;
    strings_trim(&(struct strings){out, *out != NULL});
    return 0;
}

static int get_path(const json_t *value, const char *key, char **out, struct error *err)
{
    CLEANUP(string_free) char *path = NULL;
    if (get_word(value, key, OPTIONAL, &path, err) < 0)
        return -1;
    if (path && path[0] != '/') {
        error_format(err, ERR_USAGE, "\"%s\" must be an absolute path", key);
        return json_blame(err, value, key);
    }
    *out = path ? path_normalize(path) : NULL;
    return 0;
}

static int read_expectation(const json_t *value, struct expected_decision *out, struct error *err)
{
    static const char *const known[] = {"actor", "action",   "resource", "expect", "attributes",
                                        "repo",  "personal", "obeyed",   NULL};
    static const char *const entities[] = {"subject", "action", "resource", "context", NULL};
    CLEANUP(string_free) char *effect = NULL;
    out->personal = out->obeyed = true;
    if (json_expect_keys(value, known, err) < 0 || get_path(value, "repo", &out->repo, err) < 0 ||
        json_get_bool(value, "personal", OPTIONAL, &out->personal, err) < 0 ||
        json_get_bool(value, "obeyed", OPTIONAL, &out->obeyed, err) < 0 ||
        get_word(value, "actor", OPTIONAL, &out->actor, err) < 0 ||
        get_word(value, "action", REQUIRED, &out->action, err) < 0 ||
        get_word(value, "expect", REQUIRED, &effect, err) < 0 ||
        json_get_member(value, "attributes", OPTIONAL, JSON_OBJECT, &out->attributes, err) < 0 ||
        (out->attributes && json_expect_keys(out->attributes, entities, err) < 0) ||
        json_get_strings(value, "resource", REQUIRED, &out->resources, err) < 0)
        return -1;
    strings_trim(&out->resources);
    if (!out->actor)
        out->actor = xstrdup(DEFAULT_ACTOR);

    enum action action;
    if (name_check_actor(out->actor, err) < 0)
        return json_blame(err, value, "actor");
    if (action_parse(out->action, &action, err) < 0)
        return json_blame(err, value, "action");
    if (effect_parse(effect, &out->effect, err) < 0)
        return json_blame(err, value, "expect");
    return out->resources.count > 0 ? 0
                                    : error_set(err, ERR_USAGE, "\"resource\" is an empty list");
}

static void put_name(json_t *attributes, const char *entity, const char *key, const char *name)
{
    if (!json_is_object(json_object_get(attributes, entity)))
        json_put(attributes, entity, json_object());
    if (!json_object_get(json_object_get(attributes, entity), key))
        json_put(json_object_get(attributes, entity), key, json_bytes(name));
}

/* With the names that every evaluation has. NULL for a test that stands for a token's request. */
static json_t *attributes_of(const struct expected_decision *expectation, const char *resource)
{
    json_t *attributes = json_deep_copy(expectation->attributes);
    if (attributes) {
        put_name(attributes, "subject", "id", expectation->actor);
        put_name(attributes, "action", "name", expectation->action);
        put_name(attributes, "resource", "id", resource);
    }
    return attributes;
}

static int decide(const struct policy_tester *examiner, const struct expected_decision *expectation,
                  const char *resource, struct decision *out, struct error *err)
{
    CLEANUP(json_free) json_t *attributes = attributes_of(expectation, resource);
    struct chain chain = {{{.actor = expectation->actor}},
                          .count = 1,
                          .home = examiner->home,
                          .repo = expectation->repo ? expectation->repo : examiner->repo,
                          .attributes = attributes};
    CLEANUP(request_done) struct request request = {0};
    if (request_parse(expectation->action, resource, &(struct anchors){.home = chain.home},
                      &request, err) < 0)
        return -1;
    request.not_personal = !expectation->personal;
    request.not_obeyed = !expectation->obeyed;
    chain_decide(&chain, examiner->policy, &request, out);
    if (request.action != ACTION_COMMIT)
        return 0;

    /* Publishing needs both. */
    struct decision write;
    request.action = ACTION_WRITE;
    chain_decide(&chain, examiner->policy, &request, &write);
    if (write.effect < out->effect)
        *out = write;
    return 0;
}

static void add_failure(struct policy_tester *examiner, const struct expected_decision *expectation,
                        const char *resource, const struct decision *decision)
{
    json_t *failure = json_pack("{sI}", "test", (json_int_t)expectation->number);
    json_put(failure, "actor", json_bytes(expectation->actor));
    json_put(failure, "action", json_bytes(expectation->action));
    json_put(failure, "resource", json_bytes(resource));
    json_put(failure, "expect", json_bytes(effect_name(expectation->effect)));
    json_put(failure, "decision", json_bytes(effect_name(decision->effect)));
    json_put(failure, "rule", json_bytes(decision->rule));
    json_put(failure, "reason", json_bytes(decision->reason));
    json_array_append_new(examiner->failures, failure);
}

static int run_test(struct policy_tester *examiner, const json_t *value, size_t number,
                    struct error *err)
{
    CLEANUP(expectation_done) struct expected_decision expectation = {.number = number};
    if (read_expectation(value, &expectation, err) < 0)
        return -1;
    for (size_t i = 0; i < expectation.resources.count; i++) {
        struct decision decision;
        if (decide(examiner, &expectation, expectation.resources.items[i], &decision, err) < 0)
            return json_blame_string(err, value, "resource", i);
        if (decision.effect == expectation.effect)
            examiner->passed++;
        else
            add_failure(examiner, &expectation, expectation.resources.items[i], &decision);
    }
    return 0;
}

int expectations_run(const json_t *document, const struct policy *policy, json_t **out,
                     struct error *err)
{
    static const char *const known[] = {"home", "repo", "tests", NULL};
    CLEANUP(string_free) char *home = NULL;
    CLEANUP(string_free) char *repo = NULL;
    json_t *tests = NULL;
    if (json_expect_keys(document, known, err) < 0 || get_path(document, "home", &home, err) < 0 ||
        get_path(document, "repo", &repo, err) < 0 ||
        json_get_member(document, "tests", REQUIRED, JSON_ARRAY, &tests, err) < 0)
        return -1;
    if (json_array_size(tests) == 0) {
        error_format(err, ERR_USAGE, "\"tests\" is empty, so it would pass under any policy");
        return json_blame(err, document, "tests");
    }

    CLEANUP(json_free) json_t *failures = json_array();
    struct policy_tester examiner = {
        .policy = policy, .home = home, .repo = repo, .failures = failures};
    for (size_t i = 0; i < json_array_size(tests); i++) {
        if (run_test(&examiner, json_array_get(tests, i), i + 1, err) < 0) {
            json_place_item(err, tests, i);
            return error_wrap(err, "test %zu", i + 1);
        }
    }
    *out = json_pack("{sI sO}", "passed", examiner.passed, "failures", failures);
    return 0;
}
