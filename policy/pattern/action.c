#include "policy/pattern/action.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "policy/pattern/name.h"

#define PLAIN_IN_NAME NAME_ALNUM "_-"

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
    [ACTION_SECRET] = {"secret", .syntax = SYNTAX_ROUTE},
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

/* Only as action_of_application writes them, so that a rule cannot miss by its spelling. */
static bool has_only_needed_escapes(const char *name)
{
    for (const char *escape = name; (escape = strchr(escape, '%')); escape++)
        if (strspn(escape + 1, "0123456789ABCDEF") < 2 ||
            strchr(PLAIN_IN_NAME, (char)strtol((char[]){escape[1], escape[2], 0}, NULL, 16)))
            return false;
    return true;
}

static bool is_application_name(const char *name)
{
    return strlen(name) <= NAME_MAX_BYTES && name[strspn(name, PLAIN_IN_NAME ".%")] == '\0' &&
           strchr(name, '.') && name[0] != '.' && !text_ends_with(name, ".") &&
           !strstr(name, "..") && has_only_needed_escapes(name);
}

char *action_of_application(const char *name)
{
    if (is_application_name(name))
        return xstrdup(name);
    struct buf action = {0};
    buf_add_text(&action, "app.");
    for (; *name; name++) {
        if (strchr(PLAIN_IN_NAME, *name))
            buf_add_char(&action, *name);
        else
            buf_printf(&action, "%%%02X", (unsigned char)*name);
    }
    return buf_take(&action);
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
                     "which are letters, digits, _ and - with a dot, as in db.query; any other "
                     "byte is percent-encoded, as in app.todo%%3Aread",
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
