#include "policy/action.h"

#include <string.h>

#include "base/text.h"
#include "policy/name.h"

static const char *const effect_names[] = {
    [EFFECT_DENY] = "deny",
    [EFFECT_ASK] = "ask",
    [EFFECT_ALLOW] = "allow",
};

static const char *const backends[] = {"native",   "bubblewrap", "container", "landlock",
                                       "seatbelt", "none",       NULL};
static const char *const admin_areas[] = {"tokens", "policy",  "approvals", "audit",
                                          "keys",   "secrets", "check",     NULL};
static const char *const only_star[] = {"*", NULL};

static const struct {
    const char *name;
    enum syntax syntax;
    const char *const *choices;
} actions[] = {
    [ACTION_EXEC] = {"exec", .syntax = SYNTAX_COMMAND},
    [ACTION_READ] = {"read", .syntax = SYNTAX_PATH},
    [ACTION_WRITE] = {"write", .syntax = SYNTAX_PATH},
    [ACTION_COMMIT] = {"commit", .syntax = SYNTAX_PATH},
    [ACTION_BRANCH] = {"branch", .syntax = SYNTAX_TEXT},
    [ACTION_WORKTREE] = {"worktree", .syntax = SYNTAX_TEXT},
    [ACTION_NET] = {"net", .syntax = SYNTAX_HOST},
    [ACTION_LISTEN] = {"listen", .syntax = SYNTAX_TEXT},
    [ACTION_ENV] = {"env", .syntax = SYNTAX_TEXT},
    [ACTION_TEAM] = {"team", .syntax = SYNTAX_TEXT},
    [ACTION_SANDBOX] = {"sandbox", .syntax = SYNTAX_TEXT, .choices = backends},
    [ACTION_SECRET] = {"secret", .syntax = SYNTAX_TEXT},
    [ACTION_TOOL] = {"tool", .syntax = SYNTAX_TEXT},
    [ACTION_DELEGATE] = {"delegate", .syntax = SYNTAX_TEXT},
    [ACTION_FORCE] = {"force", .syntax = SYNTAX_TEXT, .choices = only_star},
    [ACTION_ADMIN] = {"admin", .syntax = SYNTAX_TEXT, .choices = admin_areas},
    [ACTION_APPLICATION] = {NULL, .syntax = SYNTAX_TEXT},
};

const char *effect_name(enum effect effect)
{
    return effect_names[effect];
}

int effect_parse(const char *name, enum effect *out, struct error *err)
{
    for (size_t i = 0; i < COUNT(effect_names); i++) {
        if (strcmp(name, effect_names[i]) == 0) {
            *out = (enum effect)i;
            return 0;
        }
    }
    return error_set(err, ERR_USAGE, "unknown effect \"%.100s\"; use allow, ask or deny", name);
}

const char *action_name(enum action action, const char *application)
{
    return action == ACTION_APPLICATION ? application : actions[action].name;
}

static bool is_application_name(const char *name)
{
    return strlen(name) <= NAME_MAX_BYTES && name[strspn(name, NAME_ALNUM "._-")] == '\0' &&
           strchr(name, '.') && name[0] != '.' && !text_ends_with(name, ".") && !strstr(name, "..");
}

int action_parse(const char *name, enum action *out, struct error *err)
{
    size_t found = 0;
    while (found < ACTION_APPLICATION &&
           (name[0] != actions[found].name[0] || strcmp(name, actions[found].name) != 0))
        found++;
    if (found < ACTION_APPLICATION || is_application_name(name)) {
        *out = (enum action)found;
        return 0;
    }

    CLEANUP(buf_done) struct buf names = {0};
    for (size_t i = 0; i < ACTION_APPLICATION; i++)
        buf_printf(&names, "%s, ", actions[i].name);
    return error_set(err, ERR_USAGE,
                     "unknown action \"%.100s\"; the actions are %sand an application's own, "
                     "which are letters, digits, _ and - with a dot, as in db.query",
                     name, buf_text(&names));
}

enum syntax action_syntax(enum action action)
{
    return actions[action].syntax;
}

const char *const *action_choices(enum action action)
{
    return actions[action].choices;
}
