#include "policy/document/upgrade.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "policy/rules/rule.h"

/* Denies to every actor. `resources` is sorted, with a space between them. */
static const struct replaced_default {
    const char *action;
    const char *resources;
    const char *reason;
    const char *set; /* which today's rule names */
} replaced_defaults[] = {
    {"read", "**/.env **/.env.*.local **/.env.local **/.env.production",
     "environment files hold secrets", SET_SECRET_FILES},
    {"write",
     ".amp .claude .codex .cursor .envrc .gemini .git/hooks .githooks .husky .idea .mcp.json "
     ".vscode .zed",
     "tools outside the sandbox run or obey these files", SET_OBEYED_FILES},
};

/* A list of one counts as its item, and the order of the resources does not count. */
static json_t *comparable(const json_t *value)
{
    struct error err;
    CLEANUP(written_rule_done) struct written_rule rule = {0};
    if (written_rule_from_json(value, &rule, &err) < 0)
        abort();
    strings_sort_unique(&rule.resources);
    return written_rule_to_json(&rule);
}

static json_t *rule_of(const struct replaced_default *old)
{
    CLEANUP(strings_done) struct strings resources = {0};
    struct span rest = span_of(old->resources);
    for (struct span word; span_next(&rest, ' ', &word);)
        strings_add_span(&resources, word);
    return json_pack("{ss ss ss so ss}", "effect", "deny", "actor", "*", "action", old->action,
                     "resource", json_from_strings(&resources), "reason", old->reason);
}

static json_t *default_naming(const char *set)
{
    CLEANUP(policy_free) struct policy *policy = policy_default();
    CLEANUP(json_free) json_t *document = policy_to_json(policy);
    size_t i = 0;
    json_t *rule = NULL;
    json_array_foreach (json_object_get(document, "rules"), i, rule)
        if (strcmp(json_peek_text(rule, "resource"), set) == 0)
            return json_incref(rule);
    abort();
}

static bool replace(json_t *document, const struct replaced_default *old)
{
    /* The user's own set of that name could hold less than the old rule does. */
    if (json_object_get(json_object_get(document, "sets"), old->set + strlen("@")))
        return false;
    CLEANUP(json_free) json_t *before = rule_of(old);
    CLEANUP(json_free) json_t *after = default_naming(old->set);
    json_t *rules = json_object_get(document, "rules");
    bool found = false;
    for (size_t i = 0; i < json_array_size(rules); i++) {
        CLEANUP(json_free) json_t *rule = comparable(json_array_get(rules, i));
        if (json_equal(rule, before)) {
            json_array_set(rules, i, after);
            found = true;
        }
    }
    return found;
}

struct policy *policy_upgrade(const struct policy *stored)
{
    CLEANUP(json_free) json_t *document = policy_to_json(stored);
    bool changed = false;
    for (size_t i = 0; i < COUNT(replaced_defaults); i++)
        changed |= replace(document, &replaced_defaults[i]);
    struct policy *upgraded = NULL;
    struct error too_large;
    return changed && policy_from_stored(document, &upgraded, &too_large) == 0 ? upgraded : NULL;
}
