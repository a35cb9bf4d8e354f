#include "executor/manifest/environment.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "policy/pattern/glob.h"

static const char *const baseline[] = {
    "PATH",
    "SHELL",
    "USER",
    "LOGNAME",
    "LANG",
    "LANGUAGE",
    "LC_*",
    "TZ",
    "TERM",
    "COLORTERM",
    "COLUMNS",
    "LINES",
    "NO_COLOR",
    "FORCE_COLOR",
    "EMAIL",
    "GIT_AUTHOR_NAME",
    "GIT_AUTHOR_EMAIL",
    "GIT_COMMITTER_NAME",
    "GIT_COMMITTER_EMAIL",
};

const char *environment_get(const struct strings *environment, const char *name)
{
    size_t len = strlen(name);
    for (size_t i = 0; i < environment->count; i++)
        if (strncmp(environment->items[i], name, len) == 0 && environment->items[i][len] == '=')
            return environment->items[i] + len + 1;
    return NULL;
}

static bool is_baseline(const char *name)
{
    for (size_t i = 0; i < COUNT(baseline); i++)
        if (glob_text_matches(span_of(baseline[i]), span_of(name)))
            return true;
    return false;
}

bool environment_holds_back(const struct grant *grant, const char *name)
{
    for (size_t i = 0; i < grant->layer_count; i++) {
        for (size_t j = 0; j < grant->layers[i].rule_count; j++) {
            const struct rule *rule = &grant->layers[i].rules[j];
            if (rule->action == ACTION_ENV && rule->effect != EFFECT_ALLOW &&
                glob_text_matches(span_of(rule->pattern), span_of(name)))
                return true;
        }
    }
    return false;
}

static bool passes(const struct grant *grant, const char *name)
{
    if (text_starts_with(name, "WRIT_"))
        return false;
    if (is_baseline(name))
        return !environment_holds_back(grant, name);
    struct error invalid;
    CLEANUP(request_done) struct request request = {0};
    return request_make(ACTION_ENV, name, NULL, &request, &invalid) == 0 &&
           grant_effect(grant, &request) == EFFECT_ALLOW;
}

void environment_pass(const struct grant *grant, const struct strings *callers,
                      struct manifest *manifest)
{
    for (size_t i = 0; i < callers->count; i++) {
        const char *entry = callers->items[i];
        size_t len = strcspn(entry, "=");
        CLEANUP(string_free) char *name = xstrndup(entry, len);
        if (entry[len] == '=' && passes(grant, name))
            manifest_set_variable(manifest, name, entry + len + 1);
    }
}

void environment_add_own_programs(struct manifest *manifest)
{
    const char *callers = environment_get(&manifest->environment, "PATH");
    CLEANUP(string_free)
    char *path = xconcat(MANIFEST_PROGRAMS ":", callers ? callers : "/usr/bin:/bin");
    manifest_set_variable(manifest, "PATH", path);
}
