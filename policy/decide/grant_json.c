/* The grant on the wire. Neighbouring rules that differ only in their pattern travel as one. */
#include <stdlib.h>

#include "base/alloc.h"
#include "policy/decide/grant.h"
#include "policy/decide/layers.h"
#include "policy/document/rulebook.h"
#include "policy/pattern/pattern.h"

static bool executor_needs(const struct rule *rule)
{
    static const bool needed[ACTION_APPLICATION + 1] = {
        [ACTION_READ] = true,    [ACTION_WRITE] = true,    [ACTION_COMMIT] = true,
        [ACTION_BRANCH] = true,  [ACTION_WORKTREE] = true, [ACTION_NET] = true,
        [ACTION_LISTEN] = true,  [ACTION_ENV] = true,      [ACTION_TEAM] = true,
        [ACTION_SANDBOX] = true, [ACTION_SECRET] = true,   [ACTION_DELEGATE] = true,
    };
    return needed[rule->action] && !(rule->when && rule->effect == EFFECT_ALLOW);
}

static bool same_group(const struct rule *left, const struct rule *right)
{
    return left->effect == right->effect && left->action == right->action &&
           left->number == right->number && left->set == right->set &&
           left->of_project == right->of_project;
}

static json_t *group_to_json(const struct rule *rule, json_t *patterns)
{
    json_t *group = json_pack("{ss ss so}", "effect", effect_name(rule->effect), "action",
                              action_name(rule->action, NULL), "resource", patterns);
    if (rule->number > 0)
        json_put(group, "rule", json_integer((json_int_t)rule->number));
    if (rule->of_project)
        json_put(group, "project", json_true());
    json_put_optional(group, "set", rule->set);
    json_put_optional(group, "files", rule->personal ? FILES_PERSONAL : NULL);
    json_put_optional(group, "actor", rule->actors);
    json_put_optional(group, "when", rule->when ? condition_text(rule->when) : NULL);
    json_put_optional(group, "reason", rule->reason);
    return group;
}

/* Of the rules at the places `picked`, or for NULL of the first `count`. */
static json_t *groups_to_json(const struct rule *rules, const size_t *picked, size_t count)
{
    json_t *groups = json_array();
    json_t *patterns = NULL;
    const struct rule *last = NULL;
    for (size_t i = 0; i < count; i++) {
        const struct rule *rule = &rules[picked ? picked[i] : i];
        if (!last || !same_group(last, rule)) {
            patterns = json_array();
            json_array_append_new(groups, group_to_json(rule, patterns));
        }
        json_array_append_new(patterns, json_bytes(rule->pattern));
        last = rule;
    }
    return groups;
}

static void add_table(json_t *layer, const struct layer_table *table, const char *known_tables)
{
    const struct audience *audience = table->audience;
    json_t *value = json_pack("{ss}", "key", audience->table_key);
    if (!strstr(known_tables, audience->table_key))
        json_put(value, "rules",
                 groups_to_json(table->book->rules, audience->tabled, audience->tabled_count));
    if (!json_object_get(layer, "tables"))
        json_put(layer, "tables", json_array());
    json_array_append_new(json_object_get(layer, "tables"), value);
}

static json_t *layer_to_json(const struct layer *layer)
{
    json_t *value = json_object();
    json_put_optional(value, "token", layer->token);
    if (!layer->token)
        json_put(value, "policy", json_integer(layer->policy_version));
    if (layer->managed)
        json_put(value, "managed", json_true());
    json_put_optional(value, "actor", layer->actor);
    if (layer->unlisted_ask)
        json_put(value, "unlisted_ask", json_true());
    if (layer->delegate_only)
        json_put(value, "delegate_only", json_true());
    json_put(value, "rules", groups_to_json(layer->rules, NULL, layer->rule_count));
    return value;
}

json_t *grant_to_json(const struct chain *chain, const struct policy *policy)
{
    return grant_to_json_with(chain, policy, NULL);
}

json_t *grant_to_json_with(const struct chain *chain, const struct policy *policy,
                           const char *known_tables)
{
    CLEANUP(layers_done)
    struct layers layers = {.policy = policy, .wanted = executor_needs, .repo = chain->repo};
    layers.has_tables = known_tables != NULL;
    layers_add_chain(&layers, chain, true);
    json_t *list = json_array();
    for (size_t i = 0; i < layers.count; i++)
        json_array_append_new(list, layer_to_json(&layers.items[i]));
    for (size_t i = 0; known_tables && i < layers.table_count; i++)
        add_table(json_array_get(list, layers.tables[i].layer), &layers.tables[i], known_tables);

    json_t *value = json_object();
    json_put_optional(value, "home", chain->home);
    json_put(value, "layers", list);
    return value;
}

static int get_text(struct grant *grant, const json_t *object, const char *key,
                    enum presence presence, const char **out, struct error *err)
{
    char *text = NULL;
    if (json_get_text(object, key, presence, &text, err) < 0)
        return -1;
    if (text)
        strings_adopt(&grant->storage, text);
    *out = text;
    return 0;
}

static int read_group(struct grant *grant, const json_t *group, struct layer *layer,
                      struct error *err)
{
    static const char *const known[] = {"effect", "action", "resource", "rule",    "set", "actor",
                                        "reason", "when",   "files",    "project", NULL};
    const char *when = NULL;
    const char *files = NULL;
    struct rule rule = {0};
    int64_t number = 0;
    CLEANUP(strings_done) struct strings patterns = {0};
    if (json_expect_keys(group, known, err) < 0 ||
        effect_parse(json_peek_text(group, "effect"), &rule.effect, err) < 0 ||
        action_parse(json_peek_text(group, "action"), &rule.action, err) < 0 ||
        json_get_strings(group, "resource", REQUIRED, &patterns, err) < 0 ||
        json_get_integer(group, "rule", OPTIONAL, 1, POLICY_MAX_RULES, &number, err) < 0 ||
        json_get_bool(group, "project", OPTIONAL, &rule.of_project, err) < 0 ||
        get_text(grant, group, "set", OPTIONAL, &rule.set, err) < 0 ||
        get_text(grant, group, "actor", OPTIONAL, &rule.actors, err) < 0 ||
        get_text(grant, group, "reason", OPTIONAL, &rule.reason, err) < 0 ||
        get_text(grant, group, "when", OPTIONAL, &when, err) < 0 ||
        get_text(grant, group, "files", OPTIONAL, &files, err) < 0 ||
        (when && conditions_add(&grant->conditions, when, &rule.when, err) < 0))
        return -1;
    if (!executor_needs(&rule))
        return error_set(err, ERR_USAGE, "the executor does not enforce the action \"%s\"",
                         json_peek_text(group, "action"));
    if (files && strcmp(files, FILES_PERSONAL) != 0)
        return error_set(err, ERR_USAGE, "unknown kind of files \"%.100s\"", files);

    rule.personal = files != NULL;
    rule.number = (size_t)number;
    for (size_t i = 0; i < patterns.count; i++) {
        char *normal = NULL;
        if (pattern_normalize_syntax(action_syntax(rule.action), patterns.items[i], &normal, err) <
            0)
            return -1;
        strings_adopt(&grant->storage, normal);
        rule.pattern = normal;
        *APPEND(layer->rules, layer->rule_count) = rule;
    }
    return 0;
}

static int read_groups(struct grant *grant, const json_t *value, struct layer *layer,
                       struct error *err)
{
    json_t *groups = NULL;
    if (json_get_member(value, "rules", REQUIRED, JSON_ARRAY, &groups, err) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(groups); i++)
        if (read_group(grant, json_array_get(groups, i), layer, err) < 0)
            return -1;
    return 0;
}

static void free_rules(struct layer *layer)
{
    free(layer->rules);
}

static int build_table(struct grant *grant, const json_t *value, struct rule_table *out,
                       struct error *err)
{
    CLEANUP(free_rules) struct layer sent = {0};
    if (read_groups(grant, value, &sent, err) < 0)
        return -1;
    for (size_t i = 0; i < sent.rule_count; i++)
        if (!rule_table_takes(&sent.rules[i]))
            return error_set(err, ERR_USAGE, "rule %zu cannot be in a table", sent.rules[i].number);
    rule_table_build(sent.rules, sent.rule_count, out);
    return 0;
}

static int find_table(const json_t *value, rule_table_finder *find, struct rule_table *out,
                      struct error *err)
{
    const char *key = json_peek_text(value, "key");
    if (strlen(key) == RULE_TABLE_KEY_DIGITS)
        memcpy(out->key, key, sizeof(out->key));
    if (!out->key[0] || !find || !find(out))
        return error_set(err, ERR_USAGE,
                         "this host's copy of the rules \"%.100s\" is lost or damaged; try again",
                         key);
    return 0;
}

static int read_tables(struct grant *grant, const json_t *layer, rule_table_finder *find,
                       struct error *err)
{
    json_t *tables = NULL;
    if (json_get_member(layer, "tables", OPTIONAL, JSON_ARRAY, &tables, err) < 0)
        return -1;
    if (tables && json_object_get(layer, "token"))
        return error_set(err, ERR_USAGE, "a token's rights cannot be in a table");
    for (size_t i = 0; i < json_array_size(tables); i++) {
        const json_t *value = json_array_get(tables, i);
        struct rule_table table = {.layer = grant->layer_count - 1};
        if (json_expect_keys(value, LIST("key", "rules"), err) < 0 ||
            (json_object_get(value, "rules") ? build_table(grant, value, &table, err)
                                             : find_table(value, find, &table, err)) < 0)
            return -1;
        *APPEND(grant->tables, grant->table_count) = table;
    }
    return 0;
}

static int read_layer(struct grant *grant, const json_t *value, rule_table_finder *find,
                      struct error *err)
{
    static const char *const known[] = {"token", "policy",       "managed",
                                        "actor", "unlisted_ask", "delegate_only",
                                        "rules", "tables",       NULL};
    struct layer *layer = APPEND(grant->layers, grant->layer_count);
    if (json_expect_keys(value, known, err) < 0 ||
        get_text(grant, value, "token", OPTIONAL, &layer->token, err) < 0 ||
        json_get_integer(value, "policy", layer->token ? OPTIONAL : REQUIRED, 0, INT64_MAX,
                         &layer->policy_version, err) < 0 ||
        json_get_bool(value, "managed", OPTIONAL, &layer->managed, err) < 0 ||
        get_text(grant, value, "actor", REQUIRED, &layer->actor, err) < 0 ||
        json_get_bool(value, "unlisted_ask", OPTIONAL, &layer->unlisted_ask, err) < 0 ||
        json_get_bool(value, "delegate_only", OPTIONAL, &layer->delegate_only, err) < 0 ||
        read_groups(grant, value, layer, err) < 0)
        return -1;
    return read_tables(grant, value, find, err);
}

int grant_from_json(const json_t *value, struct grant **out, struct error *err)
{
    return grant_from_json_with(value, NULL, out, err);
}

int grant_from_json_with(const json_t *value, rule_table_finder *find, struct grant **out,
                         struct error *err)
{
    static const char *const known[] = {"home", "layers", NULL};
    CLEANUP(grant_free) struct grant *grant = xcalloc(1, sizeof(*grant));
    json_t *layers = NULL;
    if (json_expect_keys(value, known, err) < 0 ||
        get_text(grant, value, "home", OPTIONAL, &grant->home, err) < 0 ||
        json_get_member(value, "layers", REQUIRED, JSON_ARRAY, &layers, err) < 0)
        return error_wrap(err, "the server's grant");
    if (json_array_size(layers) == 0)
        return error_set(err, ERR_USAGE, "the server's grant has no layer");
    for (size_t i = 0; i < json_array_size(layers); i++)
        if (read_layer(grant, json_array_get(layers, i), find, err) < 0)
            return error_wrap(err, "layer %zu of the server's grant", i + 1);
    *out = TAKE(grant);
    return 0;
}
