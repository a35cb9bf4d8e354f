/* A policy's rule between JSON and lists of text. */
#include <string.h>

#include "base/alloc.h"
#include "policy/document/policy.h"
#include "policy/rules/rule.h"

static int get_list(const json_t *value, const char *key, struct strings *out, struct error *err)
{
    if (json_get_strings(value, key, REQUIRED, out, err) < 0)
        return -1;
    strings_trim(out);
    if (out->count > 0)
        return 0;
    error_format(err, ERR_USAGE, "\"%s\" is an empty list", key);
    return json_blame(err, value, key);
}

static int get_effect(const json_t *value, enum effect *out, struct error *err)
{
    CLEANUP(string_free) char *text = NULL;
    if (json_get_text(value, "effect", REQUIRED, &text, err) < 0)
        return -1;
    strings_trim(&(struct strings){&text, 1});
    return effect_parse(text, out, err) < 0 ? json_blame(err, value, "effect") : 0;
}

static int check_files(const char *files, const struct written_rule *rule, struct error *err)
{
    if (strcmp(files, FILES_PERSONAL) != 0)
        return error_set(err, ERR_USAGE,
                         "\"files\" can only be \"" FILES_PERSONAL
                         "\"; leave it out for all files");
    if (rule->effect == EFFECT_ALLOW)
        return error_set(err, ERR_USAGE, "\"files\" goes with a deny or an ask, not with an allow");
    for (size_t i = 0; i < rule->actions.count; i++) {
        enum action action;
        if (action_parse(rule->actions.items[i], &action, err) < 0)
            return -1;
        if (!action_is_file_access(action))
            return error_set(err, ERR_USAGE,
                             "\"files\" goes with read and write; give %s a rule of its own",
                             rule->actions.items[i]);
    }
    return 0;
}

int written_rule_set_files(struct written_rule *rule, const char *files, struct error *err)
{
    if (files && check_files(files, rule, err) < 0)
        return -1;
    rule->personal = files != NULL;
    return 0;
}

static int get_files(const json_t *value, struct written_rule *rule, struct error *err)
{
    CLEANUP(string_free) char *files = NULL;
    if (json_get_text(value, "files", OPTIONAL, &files, err) < 0)
        return -1;
    return written_rule_set_files(rule, files, err) < 0 ? json_blame(err, value, "files") : 0;
}

int written_rule_from_json(const json_t *value, struct written_rule *out, struct error *err)
{
    static const char *const known[] = {"effect", "actor",       "action", "resource",
                                        "reason", "when",        "except", "files",
                                        "repo",   "except_repo", NULL};
    if (json_expect_keys(value, known, err) < 0 || get_effect(value, &out->effect, err) < 0 ||
        json_get_text(value, "reason", OPTIONAL, &out->reason, err) < 0 ||
        json_get_text(value, "when", OPTIONAL, &out->when, err) < 0 ||
        get_list(value, "actor", &out->actors, err) < 0 ||
        json_get_strings(value, "except", OPTIONAL, &out->except, err) < 0 ||
        get_list(value, "action", &out->actions, err) < 0 || get_files(value, out, err) < 0 ||
        repos_from_json(value, &out->repos, err) < 0)
        return -1;
    strings_trim(&out->except);
    strings_trim(&(struct strings){&out->when, out->when != NULL});
    return get_list(value, "resource", &out->resources, err);
}

static json_t *one_or_list(const struct strings *list)
{
    return list->count == 1 ? json_bytes(list->items[0]) : json_from_strings(list);
}

json_t *written_rule_to_json(const struct written_rule *rule)
{
    json_t *value = json_object();
    json_put(value, "effect", json_bytes(effect_name(rule->effect)));
    json_put(value, "actor", one_or_list(&rule->actors));
    if (rule->except.count > 0)
        json_put(value, "except", one_or_list(&rule->except));
    json_put(value, "action", one_or_list(&rule->actions));
    json_put(value, "resource", one_or_list(&rule->resources));
    if (rule->personal)
        json_put(value, "files", json_bytes(FILES_PERSONAL));
    if (rule->repos.paths.count > 0)
        json_put(value, repos_key(&rule->repos), one_or_list(&rule->repos.paths));
    if (rule->when)
        json_put(value, "when", json_bytes(rule->when));
    if (rule->reason)
        json_put(value, "reason", json_bytes(rule->reason));
    return value;
}

bool written_rule_same_when(const struct written_rule *one, const struct written_rule *other)
{
    return one->when && other->when ? strcmp(one->when, other->when) == 0
                                    : one->when == other->when;
}

void written_rule_done(struct written_rule *rule)
{
    strings_done(&rule->actors);
    strings_done(&rule->except);
    strings_done(&rule->actions);
    strings_done(&rule->resources);
    repos_done(&rule->repos);
    string_free(&rule->reason);
    string_free(&rule->when);
}
