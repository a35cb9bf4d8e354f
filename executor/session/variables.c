#include "executor/session/variables.h"

#include <string.h>

#include "base/alloc.h"
#include "executor/manifest/aliases.h"
#include "executor/manifest/environment.h"
#include "executor/paths/toolchains.h"
#include "git/repo/optional.h"

static void pass(const struct plan_setting *setting, const struct grant *grant,
                 const struct strings *callers, struct manifest *out)
{
    environment_pass(grant, callers, out);
    if (setting->aliases)
        aliases_restate_variables(out, setting->aliases, setting->bounds->root);
    toolchains_straighten_path(out);
    if (setting->isolated)
        environment_add_own_programs(out);
}

void session_change_variables(const struct plan *plan, const struct plan_setting *setting,
                              const struct grant *first_grant, const struct grant *grant,
                              const struct strings *callers, struct strings *out)
{
    CLEANUP(manifest_done) struct manifest first = {0};
    CLEANUP(manifest_done) struct manifest now = {0};
    pass(setting, first_grant, setting->environment, &first);
    pass(setting, grant, callers, &now);

    CLEANUP(strings_done) struct strings names = {0};
    for (const struct manifest *const *side = (const struct manifest *[]){&first, &now, NULL};
         *side; side++)
        for (size_t i = 0; i < (*side)->environment.count; i++) {
            const char *entry = (*side)->environment.items[i];
            strings_add_span(&names, (struct span){entry, strcspn(entry, "=")});
        }
    strings_sort_unique(&names);

    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        const char *was = environment_get(&first.environment, name);
        const char *value = environment_get(&now.environment, name);
        bool is_writs = !optional_equal(was, environment_get(&plan->manifest.environment, name)) ||
                        strcmp(name, "HOME") == 0 || strcmp(name, "PWD") == 0;
        if (!is_writs && !optional_equal(was, value))
            strings_adopt(out, value ? xconcat(name, "=", value) : xstrdup(name));
    }
}
