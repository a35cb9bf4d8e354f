/* Policy documents, grants, files of expectations, and the importers. */
#include "policy/decide/chain.h"
#include "policy/decide/grant.h"
#include "policy/decide/path_cursor.h"
#include "policy/import/import.h"
#include "policy/tools/edit.h"
#include "policy/tools/expectations.h"
#include "policy/tools/lint.h"
#include "tests/fuzz/fuzz.h"

#define LINT_FEW_STEPS 20000

static const struct anchors anchors = {"/home/me/repo", "/home/me"};

/* The server on the policy and the executor on the grant come to one decision. */
static void check_grant(const struct policy *policy, const struct input *input)
{
    struct error err;
    CLEANUP(request_done) struct request request = {0};
    if (request_parse(input->fields[1], input->fields[2], &anchors, &request, &err) < 0)
        return;
    struct right all = {EFFECT_ALLOW, request.action, request.application,
                        action_syntax(request.action) == SYNTAX_PATH ? "/**" : "*"};
    struct rights rights = {.items = &all, .count = 1};
    struct chain chain = {
        .links = {{"id", "web", &rights}}, .count = 1, .home = anchors.home, .repo = anchors.root};
    struct decision decision;
    chain_decide(&chain, policy, &request, &decision);

    CLEANUP(json_free) json_t *value = grant_to_json(&chain, policy);
    CLEANUP(grant_free) struct grant *grant = NULL;
    HOLDS(grant_from_json(value, &grant, &err) == 0);
    bool is_in_grant = request.action >= ACTION_READ && request.action <= ACTION_SECRET;
    HOLDS(!is_in_grant || grant_effect(grant, &request) == decision.effect);
}

/* Fields: a policy, an action and a resource. */
static void fuzz_policy(const struct input *input)
{
    struct error err = {0};
    CLEANUP(policy_free) struct policy *policy = NULL;
    if (!accepted(policy_parse(span_of(input->fields[0]), &policy, &err), &err))
        return;
    accepted(chain_check_admin(policy, &err), &err);
    CLEANUP(json_free) json_t *findings = lint_policy(policy, LINT_FEW_STEPS);
    HOLDS(json_is_array(json_object_get(findings, "findings")));
    check_grant(policy, input);
}

/* What the store keeps of a policy reads back as the same policy. */
static void fuzz_stored_policy(const struct input *input)
{
    struct error err = {0};
    CLEANUP(policy_free) struct policy *policy = NULL;
    CLEANUP(policy_free) struct policy *again = NULL;
    if (!accepted(policy_parse(span_of(input->fields[0]), &policy, &err), &err))
        return;
    HOLDS(policy_parse(policy_text(policy), &again, &err) == 0);
    HOLDS(same_bytes(policy_text(policy), policy_text(again)));
    CLEANUP(json_free) json_t *written = json_or_null(input->fields[0]);
    CLEANUP(json_free) json_t *stored = policy_to_json(again);
    CLEANUP(json_free) json_t *difference = edit_difference(written, stored);
    HOLDS(json_array_size(difference) == 0);
}

/* The same grant, with the rules of each table among those of its layer. */
static struct grant *without_tables(const json_t *value)
{
    CLEANUP(json_free) json_t *copy = json_deep_copy(value);
    json_t *layers = json_object_get(copy, "layers");
    for (size_t i = 0; i < json_array_size(layers); i++) {
        json_t *layer = json_array_get(layers, i);
        const json_t *tables = json_object_get(layer, "tables");
        for (size_t j = 0; j < json_array_size(tables); j++)
            json_array_extend(json_object_get(layer, "rules"),
                              json_object_get(json_array_get(tables, j), "rules"));
        json_object_del(layer, "tables");
    }
    struct error err;
    struct grant *grant = NULL;
    HOLDS(grant_from_json(copy, &grant, &err) == 0);
    return grant;
}

static enum access walk_to(const struct grant *grant, const char *path)
{
    struct error too_many;
    CLEANUP(path_rules_done) struct path_rules rules = {0};
    CLEANUP(cursor_done) struct cursor cursor = {0};
    if (path_rules_add_grant(&rules, grant, anchors.root, anchors.home, NULL, false, &too_many) < 0)
        return ACCESS_NONE;
    cursor_start(&rules, path, &cursor);
    return cursor_access(&cursor);
}

/* Each three bytes of `damage` are a place in the table's file and what is put there. */
static void check_kept_file(const struct rule_table *table, const char *damage)
{
    CLEANUP(buf_done) struct buf file = {0};
    buf_add(&file, table->bytes.data, table->bytes.len);
    const unsigned char *next = (const unsigned char *)damage;
    for (; next[0] && next[1] && next[2]; next += 3)
        file.data[(next[0] * 255U + next[1]) % file.len] = (char)(next[2] - 1);
    if (next[0])
        buf_truncate(&file, next[0] % file.len);
    HOLDS(rule_table_is_whole(buf_span(&file), table->key) ==
          same_bytes(buf_span(&file), table->bytes));
}

/* Fields: a grant, an action, a resource, and damage to the files of its tables. */
static void fuzz_grant(const struct input *input)
{
    struct error err = {0};
    CLEANUP(json_free) json_t *value = json_or_null(input->fields[0]);
    CLEANUP(grant_free) struct grant *grant = NULL;
    CLEANUP(request_done) struct request request = {0};
    if (!accepted(grant_from_json(value, &grant, &err), &err) ||
        request_parse(input->fields[1], input->fields[2], &anchors, &request, &err) < 0)
        return;
    struct decision decision;
    grant_decide(grant, &request, &decision);
    HOLDS(decision.effect == grant_effect(grant, &request) && decision.reason[0]);
    if (grant->table_count == 0)
        return;

    CLEANUP(grant_free) struct grant *plain = without_tables(value);
    const char *path = request.paths[PATH_ABSOLUTE];
    HOLDS(grant_effect(plain, &request) == decision.effect);
    HOLDS(!path || walk_to(plain, path) == walk_to(grant, path));
    for (size_t i = 0; i < grant->table_count; i++)
        check_kept_file(&grant->tables[i], input->fields[3]);
}

static void fuzz_expectations(const struct input *input)
{
    static struct policy *policy;
    policy = policy ? policy : policy_default();
    struct error err = {0};
    CLEANUP(json_free) json_t *document = json_or_null(input->fields[0]);
    CLEANUP(json_free) json_t *result = NULL;
    if (accepted(expectations_run(document, policy, &result, &err), &err))
        HOLDS((size_t)json_integer_value(json_object_get(result, "passed")) +
                  json_array_size(json_object_get(result, "failures")) >=
              json_array_size(json_object_get(document, "tests")));
}

/* Each field is a file. Whatever is imported can be applied. */
static void check_import(const char *tool, const struct input *input)
{
    struct import_file files[COUNT(input->fields)];
    size_t count = 0;
    for (size_t i = 0; i < COUNT(input->fields); i++) {
        CLEANUP(json_free) json_t *utf8 = json_string(input->fields[i]);
        if (utf8 && input->fields[i][0])
            files[count++] = (struct import_file){"file", input->fields[i]};
    }
    struct error err = {0};
    CLEANUP(import_done) struct import import = {0};
    CLEANUP(policy_free) struct policy *policy = NULL;
    struct import_request request = {tool, files, count, NULL};
    if (accepted(import_settings(&request, &import, &err), &err))
        HOLDS(policy_from_json(import.policy, &policy, &err) == 0 &&
              chain_check_admin(policy, &err) == 0);
}

static void fuzz_claude(const struct input *input)
{
    check_import("claude", input);
}

static void fuzz_codex(const struct input *input)
{
    check_import("codex", input);
}

static void fuzz_gemini(const struct input *input)
{
    check_import("gemini", input);
}

static void fuzz_opencode(const struct input *input)
{
    check_import("opencode", input);
}

static void fuzz_srt(const struct input *input)
{
    check_import("srt", input);
}

const struct parser parsers[] = {
    {'p', fuzz_policy},   {'k', fuzz_stored_policy},
    {'g', fuzz_grant},    {'t', fuzz_expectations},
    {'c', fuzz_claude},   {'s', fuzz_srt},
    {'x', fuzz_codex},    {'m', fuzz_gemini},
    {'o', fuzz_opencode}, {0},
};
