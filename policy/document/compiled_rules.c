#include "policy/document/compiled_rules.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/map.h"
#include "policy/pattern/name.h"
#include "policy/pattern/pattern.h"
#include "policy/pattern/readings.h"
#include "policy/shell/exec_pattern.h"

struct rules_builder {
    struct compiled_rules *out;
    const struct sets *sets;
    struct map audiences; /* from an "actor" as written to its index */
    size_t pattern_count;
    size_t reading_count; /* beyond one for each pattern */
    bool stored;

    /* The rule being read. */
    const json_t *value;
    struct rule rule;
    size_t *addressed;
    size_t addressed_count;
};

static void builder_done(struct rules_builder *builder)
{
    map_done(&builder->audiences);
    free(builder->addressed);
}

static char *keep(struct rules_builder *builder, char *text)
{
    if (text)
        strings_adopt(&builder->out->storage, text);
    return text;
}

static int spend_patterns(struct rules_builder *builder, size_t count, struct error *err)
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
static int resolve_actor(const struct rules_builder *builder, char **actor, struct strings *out,
                         struct error *err)
{
    const struct set *set = NULL;
    if (pattern_is_set(*actor) && sets_get(builder->sets, *actor, &set, err) < 0)
        return -1;
    *out = set ? set->members : (struct strings){actor, 1};
    for (size_t i = 0; i < out->count; i++)
        if (name_check_subject_pattern(out->items[i], err) < 0)
            return set ? error_wrap(err, "set %s", *actor) : -1;
    return 0;
}

static int add_audience(struct rules_builder *builder, const char *actor, size_t *out,
                        struct error *err)
{
    char *own = keep(builder, xstrdup(actor));
    struct strings patterns;
    if (resolve_actor(builder, &own, &patterns, err) < 0)
        return -1;
    *out = rulebook_add_audience(&builder->out->book, patterns.items, patterns.count);
    /* With exceptions, a set of actors is written out anew for each rule. */
    return json_object_get(builder->value, "except") ? spend_patterns(builder, patterns.count, err)
                                                     : 0;
}

static int add_exceptions(struct rules_builder *builder, size_t audience,
                          const struct strings *except, struct error *err)
{
    for (size_t i = 0; i < except->count; i++) {
        char *own = keep(builder, xstrdup(except->items[i]));
        struct strings patterns;
        if (resolve_actor(builder, &own, &patterns, err) < 0 ||
            spend_patterns(builder, patterns.count, err) < 0)
            return json_blame_string(err, builder->value, "except", i);
        for (size_t j = 0; j < patterns.count; j++)
            rulebook_except(&builder->out->book, audience, patterns.items[j]);
    }
    return 0;
}

static int read_actors(struct rules_builder *builder, const struct written_rule *rule,
                       struct error *err)
{
    free(TAKE(builder->addressed));
    builder->addressed_count = 0;
    for (size_t i = 0; i < rule->actors.count; i++) {
        const char *actor = rule->actors.items[i];
        size_t *audience = APPEND(builder->addressed, builder->addressed_count);
        const struct map_value *known = map_find(&builder->audiences, actor);
        if (known && rule->except.count == 0)
            *audience = known->number;
        else if (add_audience(builder, actor, audience, err) < 0)
            return json_blame_string(err, builder->value, "actor", i);
        else if (rule->except.count == 0)
            map_at(&builder->audiences, actor)->number = *audience;
        else if (add_exceptions(builder, *audience, &rule->except, err) < 0)
            return -1;
    }
    builder->rule.actors = keep(builder, strings_join(&rule->actors, ", "));
    return 0;
}

static void add_pattern(struct rules_builder *builder, const char *pattern, bool continues)
{
    builder->rule.pattern = pattern;
    builder->rule.continues = continues;
    size_t rule = rulebook_add_rule(&builder->out->book, &builder->rule);
    for (size_t i = 0; i < builder->addressed_count; i++)
        rulebook_address(&builder->out->book, rule, builder->addressed[i]);
}

/* Takes `message`, which may be NULL. Warnings leave half of the room to refusals. */
static void remark(struct rules_builder *builder, bool refused, char *message)
{
    struct compiled_rules *out = builder->out;
    if (!message || out->remark_count >= POLICY_MAX_REMARKS / (refused ? 1 : 2)) {
        free(message);
        return;
    }
    *APPEND(out->remarks, out->remark_count) =
        (struct remark){builder->rule.number, refused, keep(builder, message)};
}

/* Whether to go on with the literal reading of what `refusal` is about. */
static bool tolerate(struct rules_builder *builder, const struct error *refusal)
{
    const struct rule *rule = &builder->rule;
    if (builder->stored)
        remark(builder, true,
               xasprintf("%s %s: %s", effect_name(rule->effect),
                         action_name(rule->action, rule->application), refusal->message));
    return builder->stored;
}

static void warn_if_futile(struct rules_builder *builder, const char *resource)
{
    const struct rule *rule = &builder->rule;
    if (rule->effect == EFFECT_ALLOW)
        remark(builder, false,
               readings_warn_literal(action_name(rule->action, rule->application), resource));
    if (rule->action == ACTION_EXEC)
        remark(builder, false, exec_pattern_warning(rule->effect, resource));
}

/* They have a limit of their own, so that a policy that fitted without them still loads. */
static int spend_readings(struct rules_builder *builder, size_t count, struct error *err)
{
    builder->reading_count += count * builder->addressed_count;
    if (count > 0 && builder->reading_count > POLICY_MAX_PATTERNS)
        return error_set(err, ERR_TOO_LARGE,
                         "the rules' braces and brackets stand for more than %d patterns in all",
                         POLICY_MAX_PATTERNS);
    return 0;
}

static int read_set(struct rules_builder *builder, const char *resource, struct error *err)
{
    struct rule *rule = &builder->rule;
    const struct sets *sets = builder->sets;
    struct right right = {rule->effect, rule->action, (char *)rule->application, NULL};
    const struct set *set = NULL;
    if (pattern_normalize_or_set(rule->action, resource, &right.pattern, err) < 0)
        return error_wrap(err, "resource \"%.200s\"", resource);
    rule->set = keep(builder, right.pattern);
    if (sets_get(sets, rule->set, &set, err) < 0 ||
        spend_patterns(builder, set->members.count * builder->addressed_count, err) < 0)
        return -1;

    struct resolved resolved = sets_resolve(sets, &right);
    if (sets_check_use(sets, &right, err) < 0 ||
        spend_readings(builder, resolved.count - set->members.count, err) < 0) {
        const struct strings *literal = NULL;
        struct error invalid;
        if (sets_get_patterns(sets, rule->set, rule->action, &literal, &invalid) < 0 ||
            !tolerate(builder, err))
            return -1;
        resolved = (struct resolved){.members = literal->items, .count = literal->count};
    }
    for (size_t i = 0; i < resolved.count; i++)
        add_pattern(builder, resolved.members[i], i > 0);
    for (size_t i = 0; i < set->members.count; i++)
        warn_if_futile(builder, set->members.items[i]);
    return 0;
}

static int read_pattern(struct rules_builder *builder, const char *resource, struct error *err)
{
    struct rule *rule = &builder->rule;
    rule->set = NULL;
    CLEANUP(strings_done) struct strings readings = {0};
    if (spend_patterns(builder, builder->addressed_count, err) < 0)
        return -1;
    if (readings_add(rule->action, rule->application, rule->effect, resource, &readings, err) < 0 ||
        spend_readings(builder, readings.count - 1, err) < 0) {
        char *literal = NULL;
        struct error invalid;
        error_format_context(err, "resource \"%.200s\"", resource);
        strings_done(&readings);
        if (pattern_normalize(rule->action, resource, &literal, &invalid) < 0)
            return -1;
        strings_adopt(&readings, literal);
        if (!tolerate(builder, err))
            return -1;
    }
    for (size_t i = 0; i < readings.count; i++)
        add_pattern(builder, keep(builder, TAKE(readings.items[i])), i > 0);
    warn_if_futile(builder, resource);
    return 0;
}

static int read_action(struct rules_builder *builder, const char *action,
                       const struct strings *resources, struct error *err)
{
    struct rule *rule = &builder->rule;
    if (action_parse(action, &rule->action, err) < 0)
        return -1;
    rule->application = rule->action == ACTION_APPLICATION ? keep(builder, xstrdup(action)) : NULL;
    for (size_t i = 0; i < resources->count; i++) {
        const char *resource = resources->items[i];
        if ((pattern_is_set(resource) ? read_set : read_pattern)(builder, resource, err) < 0)
            return json_blame_string(err, builder->value, "resource", i);
    }
    return 0;
}

static int read_rule(struct rules_builder *builder, const json_t *value, struct error *err)
{
    CLEANUP(written_rule_done) struct written_rule written = {0};
    builder->value = value;
    if (written_rule_from_json(value, &written, err) < 0 || read_actors(builder, &written, err) < 0)
        return -1;
    if (written.when &&
        conditions_add(&builder->out->conditions, written.when, &builder->rule.when, err) < 0)
        return json_blame(err, value, "when");
    builder->rule.effect = written.effect;
    builder->rule.personal = written.personal;
    if (written.repos.paths.count > 0) {
        struct repos *repos = xmalloc(sizeof(*repos));
        *repos = written.repos;
        written.repos = (struct repos){0};
        builder->rule.repos = *APPEND(builder->out->repos, builder->out->repos_count) = repos;
    }
    builder->rule.reason = keep(builder, TAKE(written.reason));
    for (size_t i = 0; i < written.actions.count; i++)
        if (read_action(builder, written.actions.items[i], &written.resources, err) < 0)
            return json_blame_string(err, value, "action", i);
    return 0;
}

int compiled_rules_from_json(const json_t *rules, const struct sets *sets, bool stored,
                             struct compiled_rules *out, struct error *err)
{
    if (json_array_size(rules) > POLICY_MAX_RULES)
        return error_set(err, ERR_TOO_LARGE, "a policy holds at most %d rules", POLICY_MAX_RULES);
    CLEANUP(builder_done)
    struct rules_builder builder = {.out = out, .sets = sets, .stored = stored};
    for (size_t i = 0; i < json_array_size(rules); i++) {
        builder.rule = (struct rule){.number = i + 1};
        if (read_rule(&builder, json_array_get(rules, i), err) < 0) {
            json_place_item(err, rules, i);
            return error_wrap(err, "rule %zu", i + 1);
        }
    }
    rulebook_seal(&out->book);
    return 0;
}

void compiled_rules_done(struct compiled_rules *rules)
{
    rulebook_done(&rules->book);
    conditions_done(&rules->conditions);
    for (size_t i = 0; i < rules->repos_count; i++) {
        repos_done(rules->repos[i]);
        free(rules->repos[i]);
    }
    free(rules->repos);
    free(rules->remarks);
    strings_done(&rules->storage);
    *rules = (struct compiled_rules){0};
}
