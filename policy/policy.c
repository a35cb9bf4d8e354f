#include "policy/policy.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "policy/chain.h"
#include "policy/name.h"
#include "policy/pattern.h"
#include "policy/rulebook.h"

struct policy {
    int64_t version;
    const struct policy *managed;
    size_t rule_count;
    struct buf text;
    struct sets sets;
    struct rulebook book;
    struct conditions conditions;
    struct strings storage; /* what else the rulebook borrows */
};

struct builder {
    struct policy *policy;
    json_t *audiences; /* from an "actor" as written to its index */
    size_t pattern_count;

    /* The rule being read. */
    const json_t *value;
    struct rule rule;
    size_t *addressed;
    size_t addressed_count;
};

static void builder_done(struct builder *builder)
{
    json_free(&builder->audiences);
    free(builder->addressed);
}

static char *keep(struct builder *builder, char *text)
{
    if (text)
        strings_adopt(&builder->policy->storage, text);
    return text;
}

static int spend_patterns(struct builder *builder, size_t count, struct error *err)
{
    /* An empty set counts as one, or lists of them could take any amount of work. */
    builder->pattern_count += count > 0 ? count : 1;
    if (builder->pattern_count > POLICY_MAX_PATTERNS)
        return error_set(err, ERR_TOO_LARGE,
                         "the rules exceed %d patterns once lists and sets are written out",
                         POLICY_MAX_PATTERNS);
    return 0;
}

/* *out borrows from the policy, and from *actor if that is no set. */
static int resolve_actor(const struct builder *builder, char **actor, struct strings *out,
                         struct error *err)
{
    const struct set *set = NULL;
    if (pattern_is_set(*actor) && sets_get(&builder->policy->sets, *actor, &set, err) < 0)
        return -1;
    *out = set ? set->members : (struct strings){actor, 1};
    for (size_t i = 0; i < out->count; i++)
        if (name_check_actor_pattern(out->items[i], err) < 0)
            return set ? error_wrap(err, "set %s", *actor) : -1;
    return 0;
}

static int add_audience(struct builder *builder, const char *actor, size_t *out, struct error *err)
{
    char *own = keep(builder, xstrdup(actor));
    struct strings patterns;
    if (resolve_actor(builder, &own, &patterns, err) < 0)
        return -1;
    *out = rulebook_add_audience(&builder->policy->book, patterns.items, patterns.count);
    /* With exceptions, a set of actors is written out anew for each rule. */
    return json_object_get(builder->value, "except") ? spend_patterns(builder, patterns.count, err)
                                                     : 0;
}

static int add_exceptions(struct builder *builder, size_t audience, const struct strings *except,
                          struct error *err)
{
    for (size_t i = 0; i < except->count; i++) {
        char *own = keep(builder, xstrdup(except->items[i]));
        struct strings patterns;
        if (resolve_actor(builder, &own, &patterns, err) < 0 ||
            spend_patterns(builder, patterns.count, err) < 0)
            return json_blame_string(err, builder->value, "except", i);
        for (size_t j = 0; j < patterns.count; j++)
            rulebook_except(&builder->policy->book, audience, patterns.items[j]);
    }
    return 0;
}

static int read_actors(struct builder *builder, const struct written_rule *rule, struct error *err)
{
    free(TAKE(builder->addressed));
    builder->addressed_count = 0;
    for (size_t i = 0; i < rule->actors.count; i++) {
        const char *actor = rule->actors.items[i];
        size_t *audience = APPEND(builder->addressed, builder->addressed_count);
        const json_t *known = json_object_get(builder->audiences, actor);
        if (known && rule->except.count == 0)
            *audience = (size_t)json_integer_value(known);
        else if (add_audience(builder, actor, audience, err) < 0)
            return json_blame_string(err, builder->value, "actor", i);
        else if (rule->except.count == 0)
            json_put(builder->audiences, actor, json_integer((json_int_t)*audience));
        else if (add_exceptions(builder, *audience, &rule->except, err) < 0)
            return -1;
    }
    builder->rule.actors = keep(builder, strings_join(&rule->actors, ", "));
    return 0;
}

static void add_pattern(struct builder *builder, const char *pattern)
{
    builder->rule.pattern = pattern;
    size_t rule = rulebook_add_rule(&builder->policy->book, &builder->rule);
    for (size_t i = 0; i < builder->addressed_count; i++)
        rulebook_address(&builder->policy->book, rule, builder->addressed[i]);
}

static int read_resource(struct builder *builder, const char *resource, struct error *err)
{
    struct rule *rule = &builder->rule;
    char *pattern = NULL;
    if (pattern_normalize_or_set(rule->action, resource, &pattern, err) < 0)
        return error_wrap(err, "resource \"%.200s\"", resource);
    rule->set = pattern_is_set(keep(builder, pattern)) ? pattern : NULL;

    const struct strings *patterns = &(struct strings){&pattern, 1};
    if ((rule->set &&
         sets_get_patterns(&builder->policy->sets, pattern, rule->action, &patterns, err) < 0) ||
        spend_patterns(builder, patterns->count * builder->addressed_count, err) < 0)
        return -1;
    for (size_t i = 0; i < patterns->count; i++)
        add_pattern(builder, patterns->items[i]);
    return 0;
}

static int read_action(struct builder *builder, const char *action, const struct strings *resources,
                       struct error *err)
{
    struct rule *rule = &builder->rule;
    if (action_parse(action, &rule->action, err) < 0)
        return -1;
    rule->application = rule->action == ACTION_APPLICATION ? keep(builder, xstrdup(action)) : NULL;
    for (size_t i = 0; i < resources->count; i++)
        if (read_resource(builder, resources->items[i], err) < 0)
            return json_blame_string(err, builder->value, "resource", i);
    return 0;
}

static int read_rule(struct builder *builder, const json_t *value, struct error *err)
{
    CLEANUP(written_rule_done) struct written_rule written = {0};
    builder->value = value;
    if (written_rule_from_json(value, &written, err) < 0 || read_actors(builder, &written, err) < 0)
        return -1;
    if (written.when &&
        conditions_add(&builder->policy->conditions, written.when, &builder->rule.when, err) < 0)
        return json_blame(err, value, "when");
    builder->rule.effect = written.effect;
    builder->rule.personal = written.personal;
    builder->rule.reason = keep(builder, TAKE(written.reason));
    for (size_t i = 0; i < written.actions.count; i++)
        if (read_action(builder, written.actions.items[i], &written.resources, err) < 0)
            return json_blame_string(err, value, "action", i);
    return 0;
}

static int read_rules(struct policy *policy, const json_t *rules, struct error *err)
{
    if (json_array_size(rules) > POLICY_MAX_RULES)
        return error_set(err, ERR_TOO_LARGE, "a policy holds at most %d rules", POLICY_MAX_RULES);
    CLEANUP(builder_done) struct builder builder = {.policy = policy, .audiences = json_object()};
    for (size_t i = 0; i < json_array_size(rules); i++) {
        builder.rule = (struct rule){.number = i + 1};
        if (read_rule(&builder, json_array_get(rules, i), err) < 0) {
            json_place_item(err, rules, i);
            return error_wrap(err, "rule %zu", i + 1);
        }
    }
    policy->rule_count = json_array_size(rules);
    rulebook_seal(&policy->book);
    return 0;
}

static int check_size(size_t len, struct error *err)
{
    if (len > POLICY_MAX_BYTES)
        return error_set(err, ERR_TOO_LARGE, "the policy exceeds %d MiB", POLICY_MAX_BYTES >> 20);
    return 0;
}

static void write_text(struct buf *out, const json_t *sets, const json_t *rules)
{
    buf_add_text(out, "{\"sets\":");
    if (sets)
        json_write(out, sets);
    else
        buf_add_text(out, "{}");
    buf_add_text(out, ",\"rules\":");
    json_write(out, rules);
    buf_add_char(out, '}');
}

int policy_from_json(const json_t *document, struct policy **out, struct error *err)
{
    static const char *const known[] = {"sets", "rules", "version", NULL};
    json_t *sets = NULL;
    json_t *rules = NULL;
    if (json_expect_keys(document, known, err) < 0 ||
        json_get_member(document, "sets", OPTIONAL, JSON_OBJECT, &sets, err) < 0 ||
        json_get_member(document, "rules", REQUIRED, JSON_ARRAY, &rules, err) < 0)
        return -1;

    CLEANUP(policy_free) struct policy *policy = xcalloc(1, sizeof(*policy));
    policy->version = 1;
    write_text(&policy->text, sets, rules);
    if (check_size(policy->text.len, err) < 0 || sets_from_json(sets, &policy->sets, err) < 0 ||
        read_rules(policy, rules, err) < 0)
        return -1;
    *out = TAKE(policy);
    return 0;
}

int policy_parse(struct span text, struct policy **out, struct error *err)
{
    CLEANUP(json_free) json_t *document = NULL;
    if (check_size(text.len, err) < 0 || json_parse(text, &document, err) < 0)
        return -1;
    return policy_from_json(document, out, err);
}

int policy_check_admin(const struct policy *policy, struct error *err)
{
    static const char *const needed[] = {"policy", "tokens"};
    CLEANUP(rights_done) struct rights everything = {0};
    if (rights_add(&everything, EFFECT_ALLOW, "admin:*", err) < 0)
        return -1;
    struct chain admin = {.links = {{ACTOR_ADMIN, ACTOR_ADMIN, &everything}}, .count = 1};
    for (size_t i = 0; i < COUNT(needed); i++)
        if (chain_require(&admin, policy, ACTION_ADMIN, needed[i], err) < 0)
            return error_set(err, ERR_CONFLICT,
                             "this policy would lock out " ACTOR_ADMIN ", who needs admin:%s; it "
                             "must hold {\"effect\": \"allow\", \"actor\": \"" ACTOR_ADMIN "\", "
                             "\"action\": \"admin\", \"resource\": \"*\"} and no rule that takes "
                             "that away",
                             needed[i]);
    return 0;
}

void policy_set_version(struct policy *policy, int64_t version)
{
    policy->version = version;
}

int64_t policy_version(const struct policy *policy)
{
    return policy->version;
}

void policy_set_managed(struct policy *policy, const struct policy *managed)
{
    policy->managed = managed;
}

const struct policy *policy_managed(const struct policy *policy)
{
    return policy->managed;
}

size_t policy_rule_count(const struct policy *policy)
{
    return policy->rule_count;
}

struct span policy_text(const struct policy *policy)
{
    return buf_span(&policy->text);
}

json_t *policy_to_json(const struct policy *policy)
{
    struct error err;
    CLEANUP(json_free) json_t *written = NULL;
    json_t *document = json_pack("{sI}", "version", (json_int_t)policy->version);
    if (json_parse(policy_text(policy), &written, &err) < 0 ||
        json_object_update(document, written) < 0)
        abort();
    return document;
}

const struct rulebook *policy_rulebook(const struct policy *policy)
{
    return &policy->book;
}

const struct sets *policy_sets(const struct policy *policy)
{
    return &policy->sets;
}

void policy_free(struct policy **policy)
{
    if (!*policy)
        return;
    buf_done(&(*policy)->text);
    sets_done(&(*policy)->sets);
    rulebook_done(&(*policy)->book);
    conditions_done(&(*policy)->conditions);
    strings_done(&(*policy)->storage);
    free(TAKE(*policy));
}
