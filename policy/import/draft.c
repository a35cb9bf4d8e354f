#include "policy/import/draft.h"

#include <string.h>

#include "base/alloc.h"
#include "policy/match.h"
#include "policy/name.h"
#include "policy/pattern.h"
#include "policy/policy.h"
#include "policy/readings.h"

#define FOR_RUNS "runs need this"

struct draft draft_new(void)
{
    static const enum action needed[] = {ACTION_WORKTREE, ACTION_SANDBOX,  ACTION_BRANCH,
                                         ACTION_TEAM,     ACTION_DELEGATE, ACTION_ENV};
    struct draft draft = {json_object(), json_array()};
    for (size_t i = 0; i < COUNT(needed); i++)
        draft_add(&draft, EFFECT_ALLOW, needed[i], "*", FOR_RUNS);
    draft_add(&draft, EFFECT_ALLOW, ACTION_COMMIT, "**", FOR_RUNS);
    return draft;
}

void draft_add(struct draft *draft, enum effect effect, enum action action, const char *pattern,
               const char *reason)
{
    CLEANUP(string_free) char *key = xasprintf("%d %d %s", effect, action, reason ? reason : "");
    json_t *rule = json_object_get(draft->rules, key);
    if (!rule) {
        rule = json_pack("{si si s{} so}", "effect", effect, "action", action, "resources",
                         "reason", json_bytes(reason));
        json_object_set_new_nocheck(draft->rules, key, rule);
    }
    json_object_set_new_nocheck(json_object_get(rule, "resources"), pattern, json_null());
}

static int number_of(const json_t *rule, const char *key)
{
    return (int)json_integer_value(json_object_get(rule, key));
}

bool draft_allows_some(const struct draft *draft, enum action action)
{
    const char *key = NULL;
    json_t *rule = NULL;
    json_object_foreach (draft->rules, key, rule)
        if (number_of(rule, "effect") == EFFECT_ALLOW && number_of(rule, "action") == (int)action)
            return true;
    return false;
}

static void report(struct draft *draft, const char *rule, const char *outcome, const char *message)
{
    json_array_append_new(draft->report,
                          json_pack("{so ss so}", "rule", json_bytes(rule), "outcome", outcome,
                                    "message", json_bytes(message)));
}

void draft_note(struct draft *draft, const char *subject, const char *message)
{
    report(draft, subject, "note", message);
}

void draft_ask_otherwise(struct draft *draft, enum action action, const char *subject)
{
    const char *name = action_name(action, NULL);
    const char *all = action == ACTION_WRITE ? "**" : "*";
    bool some = draft_allows_some(draft, action);
    if (!some)
        draft_add(draft, EFFECT_ASK, action, all, "no imported rule allows it");
    CLEANUP(string_free)
    char *message =
        some ? xasprintf("any %s that no rule names is denied, since asking about all would "
                         "override the allows; `writ policy add allow %s:PATTERN` gives more",
                         name, name)
             : xasprintf("every %s asks first, since no rule allows any; change the effect of the "
                         "rule on %s:%s to allow them",
                         name, name, all);
    draft_note(draft, subject, message);
}

static json_t *finish_rule(const json_t *drafted)
{
    CLEANUP(written_rule_done)
    struct written_rule rule = {.effect = (enum effect)number_of(drafted, "effect"),
                                .reason = json_to_bytes(json_object_get(drafted, "reason"))};
    strings_add(&rule.actors, "*");
    strings_add(&rule.actions, action_name((enum action)number_of(drafted, "action"), NULL));
    const char *pattern = NULL;
    json_t *unused = NULL;
    json_object_foreach (json_object_get(drafted, "resources"), pattern, unused)
        strings_add(&rule.resources, pattern);
    return written_rule_to_json(&rule);
}

int draft_finish(const struct draft *draft, struct import *out, struct error *err)
{
    json_t *rules = json_array();
    out->policy = json_pack("{so}", "rules", rules);
    out->report = json_incref(draft->report);

    const char *key = NULL;
    json_t *rule = NULL;
    json_object_foreach (draft->rules, key, rule)
        json_array_append_new(rules, finish_rule(rule));

    CLEANUP(policy_free) struct policy *policy = policy_default();
    CLEANUP(json_free) json_t *defaults = policy_to_json(policy);
    size_t index = 0;
    json_array_foreach (json_object_get(defaults, "rules"), index, rule)
        if (strcmp(json_peek_text(rule, "effect"), "allow") != 0 ||
            strcmp(json_peek_text(rule, "actor"), ACTOR_ADMIN) == 0)
            json_array_append(rules, rule);

    policy_free(&policy);
    return policy_from_json(out->policy, &policy, err);
}

void draft_done(struct draft *draft)
{
    json_free(&draft->rules);
    json_free(&draft->report);
}

void import_done(struct import *import)
{
    json_free(&import->policy);
    json_free(&import->report);
}

void foreign_drop(const struct foreign *rule, const char *why)
{
    report(rule->draft, rule->text, "dropped", why);
}

void foreign_inexact(const struct foreign *rule, enum action action, const char *broader,
                     const char *why)
{
    if (rule->effect == EFFECT_ALLOW) {
        foreign_drop(rule, why);
        return;
    }
    struct error malformed;
    CLEANUP(string_free) char *normal = NULL;
    CLEANUP(strings_done) struct strings readings = {0};
    if (pattern_normalize(action, broader, &normal, &malformed) < 0 ||
        readings_add(action, NULL, rule->effect, normal, &readings, &malformed) < 0) {
        string_free(&normal);
        normal = xstrdup(match_everything(action));
    }
    draft_add(rule->draft, rule->effect, action, normal, rule->reason);
    CLEANUP(string_free)
    char *message = xasprintf("%s; it is now %s %s:%s", why, effect_name(rule->effect),
                              action_name(action, NULL), normal);
    report(rule->draft, rule->text, "broadened", message);
}

void foreign_carry(const struct foreign *rule, enum action action, const char *pattern)
{
    struct error malformed;
    CLEANUP(string_free) char *normal = NULL;
    CLEANUP(strings_done) struct strings readings = {0};
    if (pattern_normalize(action, pattern, &normal, &malformed) < 0 ||
        readings_add(action, NULL, rule->effect, normal, &readings, &malformed) < 0)
        foreign_inexact(rule, action, match_everything(action), malformed.message);
    else
        draft_add(rule->draft, rule->effect, action, normal, rule->reason);
}
