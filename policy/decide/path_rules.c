#include "policy/decide/path_rules.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/pattern/glob.h"
#include "policy/rules/verdict.h"

#define MAX_LAYERS 64

bool path_rules_add(struct path_rules *rules, struct path_rule rule)
{
    CLEANUP(string_free)
    char *key = xasprintf("%d %d %d %" PRIx64 " %s", (int)rule.role, (int)rule.kind, rule.asks,
                          rule.layer, rule.pattern);
    if (!map_add(&rules->known, key))
        return false;
    rule.pattern = xstrdup(rule.pattern);
    *APPEND(rules->items, rules->count) = rule;
    return true;
}

void path_rules_add_at(struct path_rules *rules, const char *path, const char *below,
                       struct path_rule rule)
{
    CLEANUP(string_free) char *top = glob_escape(path);
    CLEANUP(string_free) char *pattern = path_join(top, below);
    rule.pattern = pattern;
    path_rules_add(rules, rule);
}

static struct path_rule path_rule_of(const struct rule *rule, uint64_t layer)
{
    bool reads = rule->action == ACTION_READ;
    if (rule->effect == EFFECT_ALLOW)
        return (struct path_rule){reads ? ROLE_ALLOW_READ : ROLE_ALLOW_WRITE, .layer = layer};
    bool obeyed = !reads && rule->effect == EFFECT_DENY && rule->set &&
                  strcmp(rule->set, SET_OBEYED_FILES) == 0;
    return (struct path_rule){reads ? ROLE_DENY_READ : ROLE_DENY_WRITE,
                              .kind = rule->personal ? DENY_PERSONAL
                                      : obeyed       ? DENY_OBEYED
                                                     : DENY_EVERYTHING,
                              .asks = rule->effect == EFFECT_ASK, .of_project = rule->of_project};
}

bool path_rules_is_cache(const struct rule *rule)
{
    return rule->set && rule->effect == EFFECT_ALLOW && rule->action == ACTION_READ &&
           strcmp(rule->set, SET_CACHES) == 0 && text_starts_with(rule->pattern, "~/") &&
           glob_is_literal(span_of(rule->pattern));
}

/* An allow gives only reading. The grant cannot ask about these paths, so an ask hides them. */
static void add_toolchains(struct path_rules *rules, const struct toolchains *toolchains,
                           struct path_rule rule)
{
    if (rule.role == ROLE_ALLOW_WRITE)
        rule.role = ROLE_ALLOW_READ;
    if (rule.role != ROLE_ALLOW_READ)
        rule = (struct path_rule){rule.role, .why = "a rule holds back " SET_TOOLCHAINS};
    for (size_t i = 0; toolchains && i < toolchains->paths.count; i++)
        path_rules_add_at(rules, toolchains->paths.items[i], "", rule);
}

static void add_table(struct path_rules *rules, const struct rule_table *table,
                      enum path_space space, const char *anchor)
{
    for (enum action action = ACTION_READ; action <= ACTION_WRITE; action++) {
        for (enum effect effect = EFFECT_DENY; effect <= EFFECT_ALLOW; effect++) {
            struct path_rule rule =
                path_rule_of(&(struct rule){effect, .action = action}, UINT64_C(1) << table->layer);
            rule.below = rule_range_of(table, action, effect, space);
            if (rule_range_is_empty(rule.below))
                continue;
            rule.pattern = xstrdup(anchor);
            *APPEND(rules->items, rules->count) = rule;
        }
    }
}

int path_rules_add_grant(struct path_rules *rules, const struct grant *grant, const char *root,
                         const char *home, const struct toolchains *toolchains, bool omits_caches,
                         struct error *err)
{
    if (grant->layer_count > MAX_LAYERS)
        return error_set(err, ERR_TOO_LARGE, "the grant has more than %d layers", MAX_LAYERS);
    CLEANUP(string_free) char *root_pattern = glob_escape(root);
    CLEANUP(string_free) char *home_pattern = glob_escape(home);

    for (size_t i = 0; i < grant->layer_count; i++) {
        const struct layer *layer = &grant->layers[i];
        uint64_t bit = UINT64_C(1) << i;
        rules->layers |= bit;
        for (size_t j = 0; j < layer->rule_count; j++) {
            const struct rule *rule = &layer->rules[j];
            if ((rule->action != ACTION_READ && rule->action != ACTION_WRITE) ||
                rule_asks_unlisted(rule) || (omits_caches && path_rules_is_cache(rule)))
                continue;
            const char *text = rule->pattern;
            if (strcmp(text, TOOLCHAINS_FOUND) == 0)
                add_toolchains(rules, toolchains, path_rule_of(rule, bit));
            CLEANUP(string_free)
            char *pattern = text[0] == '/'                 ? xstrdup(text)
                            : text_starts_with(text, "~/") ? path_join(home_pattern, text + 2)
                                                           : path_join(root_pattern, text);
            struct path_rule anchored = path_rule_of(rule, bit);
            anchored.pattern = pattern;
            path_rules_add(rules, anchored);
        }
    }
    for (size_t i = 0; i < grant->table_count; i++) {
        add_table(rules, &grant->tables[i], PATH_RELATIVE, root_pattern);
        add_table(rules, &grant->tables[i], PATH_HOME, home_pattern);
        add_table(rules, &grant->tables[i], PATH_ABSOLUTE, "/");
    }
    path_rules_add_at(rules, root, OBEYED_EXCEPTION, (struct path_rule){.role = ROLE_NOT_OBEYED});
    return 0;
}

void path_rules_list_sought(const struct path_rules *rules, struct strings *out)
{
    for (size_t i = 0; i < rules->count; i++) {
        struct span rest = span_of(rules->items[i].pattern);
        bool floats = false;
        for (struct span segment; span_next(&rest, '/', &segment);) {
            bool anything = span_equals(segment, "**");
            if (floats && !anything && segment.len > 0)
                strings_add_span(out, segment);
            floats = anything;
        }
    }
}

void path_rules_done(struct path_rules *rules)
{
    for (size_t i = 0; i < rules->count; i++)
        free(rules->items[i].pattern);
    free(rules->items);
    map_done(&rules->known);
    *rules = (struct path_rules){0};
}
