#include "policy/import/draft.h"

#include <string.h>

#include "base/alloc.h"
#include "policy/document/policy.h"
#include "policy/pattern/name.h"
#include "policy/rules/rule.h"

#define FOR_RUNS "runs need this"
#define RIGHTS_SHOWN 4

struct draft draft_new(const struct import_request *request)
{
    static const enum action needed[] = {ACTION_WORKTREE, ACTION_SANDBOX,  ACTION_BRANCH,
                                         ACTION_TEAM,     ACTION_DELEGATE, ACTION_ENV};
    struct draft draft = {request, json_object(), json_object(), json_object(), .origin = NULL};
    for (size_t i = 0; i < COUNT(needed); i++)
        draft_add(&draft, EFFECT_ALLOW, needed[i], "*", FOR_RUNS);
    draft_add(&draft, EFFECT_ALLOW, ACTION_COMMIT, "**", FOR_RUNS);
    draft_add(&draft, EFFECT_ALLOW, ACTION_READ, SET_TOOLCHAINS, FOR_RUNS);
    draft_add(&draft, EFFECT_ALLOW, ACTION_READ, SET_CACHES, FOR_RUNS);
    return draft;
}

void draft_enter(struct draft *draft, const struct import_file *file)
{
    draft->origin = file && draft->request->file_count > 1 ? file->name : NULL;
}

/* The member of that name, which starts as an empty object. */
static json_t *object_at(json_t *parent, const char *key)
{
    if (!json_object_get(parent, key))
        json_object_set_new_nocheck(parent, key, json_object());
    return json_object_get(parent, key);
}

static void add_key(json_t *object, const char *key)
{
    json_object_set_new_nocheck(object, key, json_null());
}

static void list_keys(const json_t *object, struct strings *out)
{
    const char *key = NULL;
    json_t *unused = NULL;
    json_object_foreach ((json_t *)object, key, unused)
        strings_add(out, key);
}

void draft_add(struct draft *draft, enum effect effect, enum action action, const char *pattern,
               const char *reason)
{
    const char *actor = draft->actor ? draft->actor : "*";
    bool excepts = !draft->actor && draft->except.count > 0;
    CLEANUP(string_free)
    char *key = xasprintf("%s %d %d %d %s", actor, excepts, effect, action, reason ? reason : "");
    json_t *rule = object_at(draft->rules, key);
    if (json_object_size(rule) == 0)
        json_object_update_new(rule, json_pack("{ss sb si si so}", "actor", actor, "excepts",
                                               excepts, "effect", effect, "action", action,
                                               "reason", json_bytes(reason)));
    add_key(object_at(rule, "resources"), pattern);
}

void draft_add_read_only(struct draft *draft, const char *pattern)
{
    add_key(draft->read_only, pattern);
    draft_add(draft, EFFECT_ALLOW, ACTION_EXEC, "@safe", "the tool runs these without asking");
}

void draft_otherwise(struct draft *draft, enum effect effect, enum action action,
                     const char *reason)
{
    if (effect == EFFECT_ALLOW)
        draft_add(draft, effect, action, action_is_file_access(action) ? "**" : "*", reason);
    else if (effect == EFFECT_ASK)
        draft_add(draft, effect, action, SET_UNLISTED, "no imported rule allows it");
}

static json_t *report_entry(struct draft *draft, enum import_outcome outcome, const char *subject,
                            const char *message)
{
    static const char *const names[] = {
        [OUTCOME_DROPPED] = "dropped", [OUTCOME_BROADENED] = "broadened", [OUTCOME_NOTE] = "note"};
    CLEANUP(string_free)
    char *rule = xasprintf("%s%s%.1000s", draft->origin ? draft->origin : "",
                           draft->origin ? ": " : "", subject);
    CLEANUP(string_free) char *key = xasprintf("%d %s\n%s", outcome, rule, message);
    json_t *entry = object_at(draft->report, key);
    json_put(entry, "rule", json_bytes(rule));
    json_put(entry, "outcome", json_string(names[outcome]));
    json_put(entry, "message", json_bytes(message));
    return entry;
}

void draft_report(struct draft *draft, enum import_outcome outcome, const char *subject,
                  const char *message)
{
    if (subject)
        report_entry(draft, outcome, subject, message);
}

void draft_report_broadened(struct draft *draft, const char *subject, const char *why,
                            const char *right)
{
    if (subject)
        add_key(object_at(report_entry(draft, OUTCOME_BROADENED, subject, why), "rights"), right);
}

static json_t *finish_entry(json_t *entry)
{
    CLEANUP(strings_done) struct strings rights = {0};
    list_keys(json_object_get(entry, "rights"), &rights);
    if (rights.count > 0) {
        CLEANUP(string_free) char *why = json_to_bytes(json_object_get(entry, "message"));
        CLEANUP(buf_done) struct buf message = {0};
        buf_printf(&message, "%s; it is now ", why);
        strings_summarize(&rights, RIGHTS_SHOWN, &message);
        json_put(entry, "message", json_bytes(buf_text(&message)));
        json_object_del(entry, "rights");
    }
    return json_incref(entry);
}

static int number_of(const json_t *rule, const char *key)
{
    return (int)json_integer_value(json_object_get(rule, key));
}

static json_t *finish_rule(const struct draft *draft, const json_t *drafted)
{
    CLEANUP(written_rule_done)
    struct written_rule rule = {.effect = (enum effect)number_of(drafted, "effect"),
                                .reason = json_to_bytes(json_object_get(drafted, "reason"))};
    strings_add(&rule.actors, json_peek_text(drafted, "actor"));
    if (json_is_true(json_object_get(drafted, "excepts")))
        strings_add_all(&rule.except, &draft->except);
    strings_add(&rule.actions, action_name((enum action)number_of(drafted, "action"), NULL));
    list_keys(json_object_get(drafted, "resources"), &rule.resources);
    return written_rule_to_json(&rule);
}

static void add_default_denies(json_t *rules)
{
    CLEANUP(policy_free) struct policy *policy = policy_default();
    CLEANUP(json_free) json_t *defaults = policy_to_json(policy);
    size_t index = 0;
    json_t *rule = NULL;
    json_array_foreach (json_object_get(defaults, "rules"), index, rule)
        if (strcmp(json_peek_text(rule, "effect"), "allow") != 0 ||
            strcmp(json_peek_text(rule, "actor"), ACTOR_ADMIN) == 0)
            json_array_append(rules, rule);
}

int draft_finish(const struct draft *draft, struct import *out, struct error *err)
{
    CLEANUP(strings_done) struct strings read_only = {0};
    list_keys(draft->read_only, &read_only);
    out->policy = json_object();
    if (read_only.count > 0)
        json_put(out->policy, "sets", json_pack("{so}", "safe", json_from_strings(&read_only)));
    json_t *rules = json_array();
    json_put(out->policy, "rules", rules);

    const char *key = NULL;
    json_t *item = NULL;
    json_object_foreach (draft->rules, key, item)
        json_array_append_new(rules, finish_rule(draft, item));
    add_default_denies(rules);
    out->report = json_array();
    json_object_foreach (draft->report, key, item)
        json_array_append_new(out->report, finish_entry(item));

    CLEANUP(policy_free) struct policy *policy = NULL;
    return policy_from_json(out->policy, &policy, err);
}

void draft_done(struct draft *draft)
{
    json_free(&draft->rules);
    json_free(&draft->report);
    json_free(&draft->read_only);
    strings_done(&draft->except);
}
