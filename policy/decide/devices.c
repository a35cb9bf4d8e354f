#include "policy/decide/devices.h"

#include "base/path.h"
#include "base/text.h"
#include "policy/pattern/glob.h"

bool device_is_hosts(const char *path)
{
    static const char *const own[] = {"null", "zero", "full", "random", "urandom", "tty",   "ptmx",
                                      "pts",  "shm",  "fd",   "stdin",  "stdout",  "stderr"};
    const char *name = path_below(DEVICES, path);
    for (size_t i = 0; name && i < COUNT(own); i++)
        if (path_below(own[i], name))
            return false;
    return name && name[0];
}

bool device_pattern_names_some(const char *pattern)
{
    return text_starts_with(pattern, DEVICES "/") && !strchr("*?", pattern[strlen(DEVICES "/")]);
}

static bool layer_names(const struct layer *layer, const char *path)
{
    for (const struct rule *rule = layer->rules; rule < layer->rules + layer->rule_count; rule++)
        if (rule->action == ACTION_WRITE && rule->effect == EFFECT_ALLOW &&
            device_pattern_names_some(rule->pattern) &&
            (!path || glob_path_matches(span_of(rule->pattern + 1), span_of(path + 1))))
            return true;
    return false;
}

bool device_is_named(const struct grant *grant, const char *path)
{
    for (size_t i = 0; i < grant->layer_count; i++)
        if ((i == 0 || grant->layers[i].token) && !layer_names(&grant->layers[i], path))
            return false;
    return true;
}
