#include "cli/hook/entries.h"

#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"

#define TOOL_TIMEOUT_S 600 /* the hook keeps a far shorter one of its own */
#define AMP_RULES "amp.permissions"
#define TOKEN_FLAG " --token-file "
#define OR_DENY " || { echo 'writ: refused: the hook failed' >&2; exit "

/* Adds the member if it is missing and `create` is set; else *out may be NULL. */
static int find_container(struct jsonc *settings, json_t *parent, const char *key, json_type type,
                          bool create, json_t **out, struct error *err)
{
    *out = json_object_get(parent, key);
    if (*out && json_typeof(*out) != type)
        return error_set(err, ERR_USAGE, "\"%s\" must be %s; nothing was changed", key,
                         type == JSON_ARRAY ? "a list" : "an object");
    if (!*out && create) {
        *out = type == JSON_ARRAY ? json_array() : json_object();
        jsonc_add_member(settings, parent, key, *out);
    }
    return 0;
}

/* The length of the shell word at the start of `text`. */
static size_t word_len(const char *text)
{
    size_t len = 0;
    for (char quote = 0; text[len] && (quote || !strchr(" \t\n;&|<>()`", text[len])); len++) {
        if (text[len] == '\\' && quote != '\'' && text[len + 1])
            len++;
        else if (text[len] == quote)
            quote = 0;
        else if (!quote && strchr("'\"", text[len]))
            quote = text[len];
    }
    return len;
}

/* Wherever the program was when it was installed. A line that does anything more is the user's. */
static bool is_our_handler(const struct agent *agent, const json_t *handler)
{
    const char *rest = json_peek_text(handler, "command");
    CLEANUP(string_free) char *program = xstrndup(rest, word_len(rest));
    CLEANUP(string_free) char *words = xasprintf(" hook %s", agent->name);
    rest += strlen(program);
    if (!text_starts_with(path_name(program), "writ") || !text_starts_with(rest, words))
        return false;
    rest += strlen(words);
    if (text_starts_with(rest, TOKEN_FLAG))
        rest += strlen(TOKEN_FLAG) + word_len(rest + strlen(TOKEN_FLAG));
    return rest[0] == '\0' || text_starts_with(rest, OR_DENY);
}

/* Removes our handlers from an event's groups, but for one group equal to `wanted` (or NULL). */
static void clear_groups(struct jsonc *settings, const struct agent *agent, json_t *groups,
                         const json_t *wanted, bool *present)
{
    for (size_t i = json_array_size(groups); i-- > 0;) {
        json_t *group = json_array_get(groups, i);
        if (!*present && json_equal(group, wanted)) {
            *present = true;
            continue;
        }
        json_t *handlers = json_object_get(group, "hooks");
        for (size_t j = json_array_size(handlers); j-- > 0;) {
            json_t *handler = json_array_get(handlers, j);
            if (is_our_handler(agent, handler))
                jsonc_remove(settings, json_array_size(handlers) == 1 ? group : handler);
        }
    }
}

static json_t *make_group(const struct agent *agent, const char *event, const char *command)
{
    /* Denies also if the program is missing or is killed outright. */
    CLEANUP(string_free)
    char *line = strcmp(event, agent->hook.event) == 0
                     ? xasprintf("%s" OR_DENY "%d; }", command, RULING_DENIAL_STATUS)
                     : xstrdup(command);
    return json_pack("{s[{ss ss si}]}", "hooks", "type", "command", "command", line, "timeout",
                     TOOL_TIMEOUT_S * agent->hook.timeout_units_per_s);
}

static int set_event(struct jsonc *settings, const struct agent *agent, json_t *hooks,
                     const char *event, const char *command, struct error *err)
{
    json_t *groups = NULL;
    if (find_container(settings, hooks, event, JSON_ARRAY, command, &groups, err) < 0)
        return -1;
    CLEANUP(json_free) json_t *wanted = command ? make_group(agent, event, command) : NULL;
    bool had_any = json_array_size(groups) > 0;
    bool present = false;
    clear_groups(settings, agent, groups, wanted, &present);
    if (wanted && !present)
        jsonc_insert(settings, groups, json_array_size(groups), TAKE(wanted));
    if (had_any && json_array_size(groups) == 0)
        jsonc_remove(settings, groups);
    return 0;
}

static bool has_other_handler(const struct agent *agent, const json_t *groups)
{
    for (size_t i = 0; i < json_array_size(groups); i++) {
        const json_t *handlers = json_object_get(json_array_get(groups, i), "hooks");
        for (size_t j = 0; j < json_array_size(handlers); j++)
            if (!is_our_handler(agent, json_array_get(handlers, j)))
                return true;
    }
    return false;
}

static int set_claude_events(struct jsonc *settings, const struct agent *agent, json_t *hooks,
                             const char *command, struct error *err)
{
    bool is_taken = has_other_handler(agent, json_object_get(hooks, "WorktreeCreate"));
    if (is_taken && command)
        text_print(stderr, "writ: another hook makes Claude Code's worktrees, so Writ will not\n");
    const char *for_worktrees = is_taken ? NULL : command;
    if (set_event(settings, agent, hooks, "SubagentStart", command, err) < 0 ||
        set_event(settings, agent, hooks, "SubagentStop", command, err) < 0 ||
        set_event(settings, agent, hooks, "WorktreeCreate", for_worktrees, err) < 0)
        return -1;
    return set_event(settings, agent, hooks, "WorktreeRemove", for_worktrees, err);
}

static int set_hooks(struct jsonc *settings, const struct agent *agent, const char *command,
                     struct error *err)
{
    json_t *hooks = NULL;
    if (find_container(settings, settings->root, "hooks", JSON_OBJECT, command, &hooks, err) < 0)
        return -1;
    bool had_any = json_object_size(hooks) > 0;
    if (set_event(settings, agent, hooks, agent->hook.event, command, err) < 0 ||
        (agent->hook.leaves_worktrees &&
         set_claude_events(settings, agent, hooks, command, err) < 0))
        return -1;
    if (had_any && json_object_size(hooks) == 0)
        jsonc_remove(settings, hooks);
    return 0;
}

/*
 * The first rule that matches decides, so ours goes before all but the user's leading rejections.
 */
static int set_amp_rule(struct jsonc *settings, const char *program, struct error *err)
{
    json_t *rules = NULL;
    if (find_container(settings, settings->root, AMP_RULES, JSON_ARRAY, program, &rules, err) < 0)
        return -1;
    size_t index = 0;
    while (strcmp(json_peek_text(json_array_get(rules, index), "action"), "reject") == 0)
        index++;
    CLEANUP(json_free)
    json_t *wanted = program ? json_pack("{ss ss so}", "tool", "*", "action", "delegate", "to",
                                         json_bytes(program))
                             : NULL;
    if (json_equal(json_array_get(rules, index), wanted))
        return 0;

    bool had_any = json_array_size(rules) > 0;
    for (size_t i = json_array_size(rules); i-- > 0;)
        if (strcmp(path_name(json_peek_text(json_array_get(rules, i), "to")), ENTRIES_AMP_SCRIPT) ==
            0)
            jsonc_remove(settings, json_array_get(rules, i));
    if (wanted)
        jsonc_insert(settings, rules, index, TAKE(wanted));
    if (had_any && json_array_size(rules) == 0)
        jsonc_remove(settings, rules);
    return 0;
}

int entries_set(struct jsonc *settings, const struct agent *agent, const char *command,
                struct error *err)
{
    return agent->hook.tool_variable ? set_amp_rule(settings, command, err)
                                     : set_hooks(settings, agent, command, err);
}
