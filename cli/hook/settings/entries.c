#include "cli/hook/settings/entries.h"

#include <regex.h>
#include <string.h>
#include <wordexp.h>

#include "base/alloc.h"
#include "base/formats/document.h"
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
bool entries_is_ours(const struct agent *agent, const json_t *handler)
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
            if (entries_is_ours(agent, handler))
                jsonc_remove(settings, json_array_size(handlers) == 1 ? group : handler);
        }
    }
}

static json_t *make_group(const struct agent *agent, const char *event, const char *command)
{
    bool is_call = strcmp(event, agent->hook->event) == 0;
    bool guards = is_call;
    for (const struct notice *notice = agent->hook->notices; notice->event; notice++)
        guards |= notice->kind == NOTICE_SKILL_COMMAND && strcmp(event, notice->event) == 0;
    /* Denies also if the program is missing or is killed outright. */
    CLEANUP(string_free)
    char *line =
        guards ? xasprintf("%s" OR_DENY "%d; }", command, RULING_DENIAL_STATUS) : xstrdup(command);
    json_t *group = json_pack("{s[{ss ss si}]}", "hooks", "type", "command", "command", line,
                              "timeout", TOOL_TIMEOUT_S * agent->hook->timeout_units_per_s);
    if (is_call && agent->hook->rewriting == REWRITING_IN_TURN)
        json_put(group, "sequential", json_true());
    return group;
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
            if (!entries_is_ours(agent, json_array_get(handlers, j)))
                return true;
    }
    return false;
}

static bool is_of_worktrees(const struct notice *notice)
{
    return notice->kind == NOTICE_WORKTREE_CREATE || notice->kind == NOTICE_WORKTREE_REMOVE;
}

static int set_notices(struct jsonc *settings, const struct agent *agent, json_t *hooks,
                       const char *command, struct error *err)
{
    bool is_taken = false;
    for (const struct notice *notice = agent->hook->notices; notice->event; notice++) {
        if (notice->kind == NOTICE_WORKTREE_CREATE) {
            is_taken = has_other_handler(agent, json_object_get(hooks, notice->event));
            if (is_taken && command)
                text_print(stderr, "writ: another hook makes %s's worktrees, so Writ will not\n",
                           agent->title);
        }
        const char *wanted = is_taken && is_of_worktrees(notice) ? NULL : command;
        if (set_event(settings, agent, hooks, notice->event, wanted, err) < 0)
            return -1;
    }
    return 0;
}

static int set_hooks(struct jsonc *settings, const struct agent *agent, const char *command,
                     struct error *err)
{
    json_t *hooks = NULL;
    if (find_container(settings, settings->root, "hooks", JSON_OBJECT, command, &hooks, err) < 0)
        return -1;
    bool had_any = json_object_size(hooks) > 0;
    if (set_event(settings, agent, hooks, agent->hook->event, command, err) < 0 ||
        set_notices(settings, agent, hooks, command, err) < 0)
        return -1;
    if (had_any && json_object_size(hooks) == 0)
        jsonc_remove(settings, hooks);
    return 0;
}

static bool is_our_rule(const json_t *rule)
{
    return strcmp(path_name(json_peek_text(rule, "to")), ENTRIES_AMP_SCRIPT) == 0;
}

/* The first rule that matches decides, so ours goes before all but the user's leading rejections.
 */
static size_t place_of_rule(const json_t *rules)
{
    size_t index = 0;
    while (strcmp(json_peek_text(json_array_get(rules, index), "action"), "reject") == 0)
        index++;
    return index;
}

static int set_amp_rule(struct jsonc *settings, const char *program, struct error *err)
{
    json_t *rules = NULL;
    if (find_container(settings, settings->root, AMP_RULES, JSON_ARRAY, program, &rules, err) < 0)
        return -1;
    size_t index = place_of_rule(rules);
    CLEANUP(json_free)
    json_t *wanted = program ? json_pack("{ss ss so}", "tool", "*", "action", "delegate", "to",
                                         json_bytes(program))
                             : NULL;
    if (json_equal(json_array_get(rules, index), wanted))
        return 0;

    bool had_any = json_array_size(rules) > 0;
    for (size_t i = json_array_size(rules); i-- > 0;)
        if (is_our_rule(json_array_get(rules, i)))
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
    return agent->hook->tool_variable ? set_amp_rule(settings, command, err)
                                      : set_hooks(settings, agent, command, err);
}

static const json_t *groups_of(const struct settings_file *file, const char *event)
{
    return json_object_get(json_object_get(file->root, "hooks"), event);
}

static bool takes_every_tool(const json_t *group)
{
    const char *matcher = json_peek_text(group, "matcher");
    return !matcher[0] || strcmp(matcher, "*") == 0 || strcmp(matcher, ".*") == 0;
}

static const json_t *find_in_file(const struct agent *agent, const struct settings_file *file,
                                  const char *event)
{
    if (agent->hook->tool_variable) {
        const json_t *rules = json_object_get(file->root, AMP_RULES);
        const json_t *rule = json_array_get(rules, place_of_rule(rules));
        return is_our_rule(rule) ? rule : NULL;
    }
    const json_t *groups = groups_of(file, event);
    for (size_t i = 0; i < json_array_size(groups); i++) {
        const json_t *group = json_array_get(groups, i);
        const json_t *handlers = json_object_get(group, "hooks");
        for (size_t j = 0; takes_every_tool(group) && j < json_array_size(handlers); j++) {
            const json_t *handler = json_array_get(handlers, j);
            if (entries_is_ours(agent, handler) && !json_object_get(handler, "if") &&
                !json_is_true(json_object_get(handler, "async")))
                return handler;
        }
    }
    return NULL;
}

const json_t *entries_find(const struct agent *agent, const struct settings_stack *settings,
                           const char *event, const struct settings_file **file)
{
    for (size_t i = 0; i < settings->count; i++) {
        const json_t *entry = find_in_file(agent, &settings->files[i], event);
        if (entry && file)
            *file = &settings->files[i];
        if (entry)
            return entry;
    }
    return NULL;
}

bool entries_are_complete(const struct agent *agent, const struct settings_stack *settings)
{
    for (const struct notice *notice = agent->hook->notices; notice && notice->event; notice++)
        if (!is_of_worktrees(notice) && !entries_find(agent, settings, notice->event, NULL))
            return false;
    return true;
}

bool entries_hide_rules(const struct agent *agent, const struct settings_file *file)
{
    const json_t *rules = json_object_get(file->root, AMP_RULES);
    return agent->hook->tool_variable && json_array_size(rules) > place_of_rule(rules) + 1;
}

bool entries_are_mentioned(const struct agent *agent, const char *path)
{
    struct error ignored;
    CLEANUP(buf_wipe) struct buf text = {0};
    CLEANUP(string_free) char *words = xconcat(" hook ", agent->name);
    return document_read_text(path, SETTINGS_MAX_BYTES, &text, &ignored) == 0 &&
           strstr(buf_text(&text), "writ") &&
           strstr(buf_text(&text), agent->hook->tool_variable ? ENTRIES_AMP_SCRIPT : words);
}

/* With quotes, ~ and variables as the shell reads them. No command is run. */
static int read_word(const char *text, char **out, struct error *err)
{
    CLEANUP(string_free) char *word = xstrndup(text, word_len(text));
    wordexp_t words = {0};
    if (wordexp(word, &words, WRDE_NOCMD) != 0)
        return error_set(err, ERR_USAGE, "cannot tell which file %s is", word);
    *out = xstrdup(words.we_wordc > 0 ? words.we_wordv[0] : "");
    wordfree(&words);
    return 0;
}

int entries_read(const struct agent *agent, const json_t *entry, char **program, char **token_file,
                 struct error *err)
{
    CLEANUP(buf_done) struct buf script = {0};
    const char *line = json_peek_text(entry, "command");
    if (agent->hook->tool_variable) {
        if (document_read_text(json_peek_text(entry, "to"), SETTINGS_MAX_BYTES, &script, err) < 0)
            return -1;
        line = strchrnul(buf_text(&script), '\n');
        line += line[0] != '\0';
    }
    const char *flag = strstr(line + word_len(line), TOKEN_FLAG);
    if (read_word(line, program, err) < 0)
        return -1;
    return flag ? read_word(flag + strlen(TOKEN_FLAG), token_file, err) : 0;
}

int64_t entries_timeout_s(const struct agent *agent, const struct settings_stack *settings)
{
    const json_t *entry = entries_find(agent, settings, agent->hook->event, NULL);
    int64_t timeout_s =
        json_integer_value(json_object_get(entry, "timeout")) / agent->hook->timeout_units_per_s;
    return timeout_s < TOOL_TIMEOUT_S ? timeout_s : TOOL_TIMEOUT_S;
}

/* A matcher that we cannot read may be meant for the shell. */
static bool takes_shell(const struct agent *agent, const json_t *group)
{
    regex_t matcher;
    if (takes_every_tool(group) ||
        regcomp(&matcher, json_peek_text(group, "matcher"), REG_EXTENDED | REG_NOSUB) != 0)
        return true;
    bool matches = strpbrk(json_peek_text(group, "matcher"), "\\,");
    for (const struct tool *tool = agent->hook->tools; tool->names; tool++) {
        struct span rest = span_of(tool->names);
        for (struct span word; tool->shape == SHAPE_SHELL && span_next(&rest, ' ', &word);) {
            CLEANUP(string_free) char *name = span_dup(word);
            matches |= regexec(&matcher, name, 0, NULL, 0) == 0;
        }
    }
    regfree(&matcher);
    return matches;
}

static void list_group(const struct agent *agent, const char *path, const json_t *group,
                       bool unseen, struct strings *out)
{
    const json_t *handlers = json_object_get(group, "hooks");
    for (size_t i = 0; i < json_array_size(handlers); i++) {
        const json_t *handler = json_array_get(handlers, i);
        const char *type = json_peek_text(handler, "type");
        const char *command = json_peek_text(handler, "command");
        /* Those that ask a model answer only yes or no. */
        if (strcmp(type, "prompt") == 0 || strcmp(type, "agent") == 0 ||
            unseen == (command[0] != 0) || entries_is_ours(agent, handler) ||
            !takes_shell(agent, group))
            continue;
        strings_adopt(out, command[0] ? xasprintf("`%.200s` in %s", command, path)
                                      : xasprintf("one of the type %.20s in %s", type, path));
    }
}

void entries_list_others(const struct agent *agent, const struct settings_stack *settings,
                         bool unseen, struct strings *out)
{
    for (size_t i = 0; i < settings->count; i++) {
        const json_t *groups = groups_of(&settings->files[i], agent->hook->event);
        for (size_t j = 0; j < json_array_size(groups); j++)
            list_group(agent, settings->files[i].path, json_array_get(groups, j), unseen, out);
    }
}
