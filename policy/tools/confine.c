#include "policy/tools/confine.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "policy/document/rulebook.h"
#include "policy/pattern/compare.h"
#include "policy/pattern/name.h"

#define REASON "learned"

bool confine_narrows(enum action action)
{
    switch (action) {
    case ACTION_EXEC:
    case ACTION_COMMIT:
    case ACTION_BRANCH:
    case ACTION_WORKTREE:
    case ACTION_NET:
    case ACTION_TEAM:
    case ACTION_SANDBOX:
    case ACTION_SECRET:
    case ACTION_TOOL:
    case ACTION_DELEGATE:
    case ACTION_FORCE:
        return true;
    default:
        return false;
    }
}

static bool is_narrowed(const char *action_text)
{
    struct error ignored;
    enum action action;
    return action_parse(action_text, &action, &ignored) == 0 && confine_narrows(action);
}

/* With its "@". No two actors share one. */
static char *set_name(const char *actors, const char *action)
{
    struct buf name = {0};
    buf_printf(&name, "@learned.%s.", action);
    for (const char *at = actors; *at; at++) {
        if (strchr(NAME_ALNUM ".-", *at))
            buf_add_char(&name, *at);
        else
            buf_printf(&name, "_%02x", (unsigned)*at);
    }
    return buf_take(&name);
}

bool confine_owns_set(const char *actors, const struct right *right)
{
    CLEANUP(string_free)
    char *name = set_name(actors, action_name(right->action, right->application));
    return strcmp(name, right->pattern) == 0;
}

/* Whether an item of a rule's "actor" may name one of the actors. In doubt it does. */
static bool may_name(const struct policy *policy, char *item, const char *actors)
{
    struct error ignored;
    const struct set *set = NULL;
    const struct strings *patterns = &(struct strings){&item, 1};
    if (item[0] == '@' && sets_get(policy_sets(policy), item, &set, &ignored) == 0)
        patterns = &set->members;
    for (size_t i = 0; i < patterns->count; i++) {
        size_t budget = COMPARE_BUDGET;
        CLEANUP(buf_done) struct buf example = {0};
        struct comparison as_text = {.action = ACTION_TOOL, .budget = &budget};
        if (compare_overlap(&as_text, patterns->items[i], actors, &example) != FINDING_NONE)
            return true;
    }
    return false;
}

/* Takes the actors out of the rule's "actor", or else adds them to its "except". */
static bool take_out(const struct policy *policy, const char *actors, struct written_rule *rule)
{
    CLEANUP(strings_done) struct strings before = rule->actors;
    rule->actors = (struct strings){0};
    bool reached = false;
    for (size_t i = 0; i < before.count; i++) {
        if (strcmp(before.items[i], actors) == 0)
            continue;
        strings_add(&rule->actors, before.items[i]);
        reached = reached || may_name(policy, before.items[i], actors);
    }
    reached = reached && !strings_contain(&rule->except, actors);
    if (reached)
        strings_add(&rule->except, actors);
    return reached || rule->actors.count < before.count;
}

static void add_with_actions(json_t *rules, const struct written_rule *rule, bool narrowed)
{
    CLEANUP(strings_done) struct strings actions = {0};
    for (size_t i = 0; i < rule->actions.count; i++)
        if (is_narrowed(rule->actions.items[i]) == narrowed)
            strings_add(&actions, rule->actions.items[i]);
    struct written_rule part = *rule;
    part.actions = actions;
    if (part.actors.count > 0 && actions.count > 0)
        json_array_append_new(rules, written_rule_to_json(&part));
}

/* Appends the rule, in two parts if only some of its actions are narrowed. */
static void add_remainder(const struct policy *policy, const char *actors, json_t *value,
                          json_t *rules)
{
    struct error err;
    CLEANUP(written_rule_done) struct written_rule whole = {0};
    CLEANUP(written_rule_done) struct written_rule cut = {0};
    if (written_rule_from_json(value, &whole, &err) < 0 ||
        written_rule_from_json(value, &cut, &err) < 0)
        abort();
    bool any = false;
    for (size_t i = 0; i < whole.actions.count; i++)
        any = any || is_narrowed(whole.actions.items[i]);
    if (!any || whole.effect != EFFECT_ALLOW || whole.when || whole.repos.paths.count > 0 ||
        !take_out(policy, actors, &cut)) {
        json_array_append(rules, value);
        return;
    }
    add_with_actions(rules, &cut, true);
    add_with_actions(rules, &whole, false);
}

json_t *confine_policy(const struct policy *policy, const char *actors, json_t *patterns)
{
    json_t *document = policy_to_json(policy);
    json_t *rules = json_array();
    size_t i = 0;
    json_t *value = NULL;
    json_array_foreach (json_object_get(document, "rules"), i, value)
        add_remainder(policy, actors, value, rules);
    json_put(document, "rules", rules);

    const char *action = NULL;
    json_object_foreach (patterns, action, value) {
        /* A preset is cut down to the policy's patterns, and a set keeps that token small. */
        CLEANUP(string_free) char *set = is_narrowed(action) ? set_name(actors, action) : NULL;
        bool as_set = set && strlen(set + 1) <= NAME_MAX_BYTES;
        if (as_set)
            json_object_set(json_object_get(document, "sets"), set + 1, value);
        json_array_append_new(rules, json_pack("{ss ss ss so ss}", "effect", "allow", "actor",
                                               actors, "action", action, "resource",
                                               as_set ? json_string(set) : json_incref(value),
                                               "reason", REASON));
    }
    return document;
}
