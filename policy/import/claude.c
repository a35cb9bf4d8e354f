/* Claude Code's settings.json. */
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "policy/glob.h"
#include "policy/import/claude_bash.h"
#include "policy/import/sandbox.h"
#include "policy/match.h"
#include "policy/name.h"

/* What becomes of the edits in the project, and of the other calls, that no rule names. */
static const struct mode {
    const char *name;
    enum effect edits;
    enum effect others;
    bool never_asks;
    bool never_edits;
} modes[] = {
    {"default", .edits = EFFECT_ASK, .others = EFFECT_ASK},
    {"auto", .edits = EFFECT_ASK, .others = EFFECT_ASK},
    {"acceptEdits", .edits = EFFECT_ALLOW, .others = EFFECT_ASK},
    {"plan", .edits = EFFECT_DENY, .others = EFFECT_ASK, .never_edits = true},
    {"dontAsk", .edits = EFFECT_DENY, .others = EFFECT_DENY, .never_asks = true},
    {"bypassPermissions", .edits = EFFECT_ALLOW, .others = EFFECT_ALLOW},
};

/* Tool(argument) */
struct entry {
    struct foreign rule;
    const struct mode *mode;
    const char *tool;
    const char *argument; /* NULL for the whole tool */
};

static bool is_tool(const struct entry *entry, const char *name)
{
    return strcmp(entry->tool, name) == 0;
}

static void add_relative_path(const struct foreign *rule, enum action action, const char *path)
{
    bool allows = rule->effect == EFFECT_ALLOW;
    bool dotted = text_starts_with(path, "./");
    const char *name = path + (dotted ? 2 : 0);
    const char *after_name = name + strcspn(name, "/");
    bool bare = strcmp(after_name, "") == 0 || strcmp(after_name, "/") == 0;
    /*
     * ./name and name/... are anchored in some versions only, so each effect takes the safe side.
     */
    bool floats = allows ? bare && !dotted : bare || strcmp(after_name, "/**") == 0;
    CLEANUP(string_free)
    char *glob = xasprintf("%s%s", name, allows && floats && after_name[0] ? "*" : "");
    foreign_path(rule, action, floats && strcmp(name, ".") != 0 ? "**/" : "", glob);
}

static void add_path(const struct entry *entry, enum action action)
{
    struct foreign rule = entry->rule;
    const char *path = entry->argument;
    if (path && path[0] == '!' && rule.effect != EFFECT_ALLOW) {
        foreign_drop(&rule, "no rule can make an exception to an ask or deny");
        return;
    }
    if (path && path[0] == '!') {
        foreign_drop(&rule, "an allow can have no exception, so the path is denied instead");
        rule.effect = EFFECT_DENY;
        path++;
    }

    if (action == ACTION_WRITE && rule.effect == EFFECT_ALLOW && entry->mode->never_edits)
        foreign_drop(&rule, "plan mode edits nothing");
    else if (!path)
        foreign_carry(&rule, action,
                      action == ACTION_WRITE && rule.effect == EFFECT_ALLOW ? "**" : "/**");
    else if (text_starts_with(path, "//"))
        foreign_path(&rule, action, "/", path);
    else if (path[0] == '~' && strchr("/", path[1]))
        foreign_path(&rule, action, "~/", path + 1);
    else if (path[0] == '/')
        foreign_path(&rule, action, "", path);
    else
        add_relative_path(&rule, action, path);
}

/* For the tools whose paths Claude Code accepts and never looks at. */
static void add_ignored_path(const struct entry *entry, enum action action)
{
    if (entry->rule.effect == EFFECT_ALLOW) {
        foreign_drop(&entry->rule, "Claude Code ignores it; only Read(...) and Edit(...) count");
        return;
    }
    draft_note(entry->rule.draft, entry->rule.text,
               "Claude Code ignores it, since only Read(...) and Edit(...) count; here it holds");
    add_path(entry, action);
}

static void add_fetch(const struct entry *entry)
{
    if (!entry->argument)
        foreign_carry(&entry->rule, ACTION_NET, "*");
    else if (text_starts_with(entry->argument, "domain:"))
        foreign_host(&entry->rule, entry->argument + strlen("domain:"));
    else
        foreign_inexact(&entry->rule, ACTION_NET, "*", "expected WebFetch(domain:HOST)");
}

static void add_tool(const struct entry *entry, const char *name)
{
    bool is_server = text_starts_with(name, "mcp__") && !strchr(name, '*') &&
                     !strstr(name + strlen("mcp__"), "__");
    CLEANUP(string_free) char *pattern = xasprintf("%s%s", name, is_server ? "__*" : "");
    if (entry->argument)
        foreign_inexact(&entry->rule, ACTION_TOOL, pattern, "a right names a whole tool");
    else
        foreign_carry(&entry->rule, ACTION_TOOL, pattern);
}

/* A wildcard in a tool's name also reaches the tools that are other actions here. */
static void add_wildcard_tool(const struct entry *entry)
{
    static const struct {
        const char *tool;
        enum action action;
    } actions[] = {{"Bash", ACTION_EXEC},
                   {"Read", ACTION_READ},
                   {"Edit", ACTION_WRITE},
                   {"Write", ACTION_WRITE},
                   {"WebFetch", ACTION_NET}};
    if (entry->rule.effect == EFFECT_ALLOW) {
        foreign_drop(&entry->rule, "an allow may have a wildcard only after mcp__SERVER__");
        return;
    }
    add_tool(entry, entry->tool);
    for (size_t i = 0; i < COUNT(actions); i++)
        if (glob_text_matches(span_of(entry->tool), span_of(actions[i].tool)))
            foreign_carry(&entry->rule, actions[i].action, match_everything(actions[i].action));
}

static bool has_free_wildcard(const char *tool)
{
    const char *star = strchr(tool, '*');
    const char *server_end = text_starts_with(tool, "mcp__") ? strstr(tool + 5, "__") : NULL;
    return star && (!server_end || star < server_end);
}

static void add_entry(const struct entry *entry)
{
    bool writes =
        is_tool(entry, "Write") || is_tool(entry, "MultiEdit") || is_tool(entry, "NotebookEdit");
    bool searches = is_tool(entry, "Glob") || is_tool(entry, "Grep");
    if (is_tool(entry, "Bash")) {
        claude_add_bash(&entry->rule, entry->argument ? entry->argument : "*", entry->mode->others);
    } else if (is_tool(entry, "Read")) {
        add_path(entry, ACTION_READ);
    } else if (is_tool(entry, "Edit") || (is_tool(entry, "Write") && !entry->argument)) {
        add_path(entry, ACTION_WRITE);
    } else if ((writes || searches) && entry->argument) {
        add_ignored_path(entry, writes ? ACTION_WRITE : ACTION_READ);
    } else if (is_tool(entry, "WebFetch")) {
        add_fetch(entry);
    } else if (is_tool(entry, "Agent") || is_tool(entry, "Task")) {
        add_tool(entry, "Agent");
        if (!entry->argument || entry->rule.effect != EFFECT_ALLOW)
            foreign_carry(&entry->rule, ACTION_TOOL, "Task"); /* its former name */
    } else if (has_free_wildcard(entry->tool)) {
        add_wildcard_tool(entry);
    } else {
        add_tool(entry, entry->tool);
    }
}

static int add_rule(struct entry entry, const char *text, struct error *err)
{
    size_t name_len = strspn(text, NAME_ALNUM "_-.*");
    struct span rest = span_trim(span_of(text + name_len));
    if (name_len == 0 || (rest.len > 0 && (rest.data[0] != '(' || !text_ends_with(text, ")")))) {
        error_format(err, ERR_USAGE, "expected Tool or Tool(...), not \"%.200s\"", text);
        if (entry.rule.effect != EFFECT_ALLOW)
            return -1; /* what it was meant to hold back is unknown */
        foreign_drop(&entry.rule, err->message);
        return 0;
    }
    CLEANUP(string_free) char *tool = xstrndup(text, name_len);
    CLEANUP(string_free)
    char *argument =
        rest.len ? span_dup(span_trim((struct span){rest.data + 1, rest.len - 2})) : NULL;
    bool is_file_tool = strcmp(tool, "Read") == 0 || strcmp(tool, "Edit") == 0;
    bool whole = !argument || !argument[0] || (strcmp(argument, "*") == 0 && !is_file_tool);
    entry.tool = tool;
    entry.argument = whole ? NULL : argument;
    if (argument && !argument[0] && entry.rule.effect == EFFECT_ALLOW)
        foreign_drop(&entry.rule, "its brackets are empty");
    else
        add_entry(&entry);
    return 0;
}

static int add_rules(struct draft *draft, const json_t *permissions, const struct mode *mode,
                     enum effect effect, struct error *err)
{
    const char *key = effect_name(effect);
    CLEANUP(strings_done) struct strings rules = {0};
    if (json_get_strings(permissions, key, OPTIONAL, &rules, err) < 0)
        return -1;
    strings_trim(&rules);
    enum effect here = effect == EFFECT_ASK && mode->never_asks ? EFFECT_DENY : effect;
    for (size_t i = 0; i < rules.count; i++) {
        CLEANUP(string_free) char *text = xasprintf("%s %s", key, rules.items[i]);
        struct entry entry = {.rule = {.draft = draft, .text = text, .effect = here}, .mode = mode};
        if (rules.items[i][0] && add_rule(entry, rules.items[i], err) < 0)
            return json_blame_string(err, permissions, key, i);
    }
    return 0;
}

static int add_directories(struct draft *draft, const json_t *permissions, const struct mode *mode,
                           struct error *err)
{
    CLEANUP(strings_done) struct strings paths = {0};
    if (json_get_strings(permissions, "additionalDirectories", OPTIONAL, &paths, err) < 0)
        return -1;
    strings_trim(&paths);
    for (size_t i = 0; i < paths.count; i++) {
        const char *path = paths.items[i];
        CLEANUP(string_free) char *text = xasprintf("additionalDirectories %s", path);
        CLEANUP(string_free) char *rest = glob_escape(path + (path[0] == '~'));
        CLEANUP(string_free) char *pattern = xasprintf("%s%s", path[0] == '~' ? "~" : "", rest);
        foreign_carry(&(struct foreign){.draft = draft, .text = text, .effect = EFFECT_ALLOW},
                      mode->edits == EFFECT_ALLOW ? ACTION_WRITE : ACTION_READ, pattern);
    }
    return 0;
}

static int read_mode(const json_t *permissions, const struct mode **out, struct error *err)
{
    CLEANUP(string_free) char *name = NULL;
    if (json_get_text(permissions, "defaultMode", OPTIONAL, &name, err) < 0)
        return -1;
    CLEANUP(buf_done) struct buf names = {0};
    for (size_t i = 0; i < COUNT(modes); i++) {
        *out = &modes[i];
        if (!name || span_equals(span_trim(span_of(name)), modes[i].name))
            return 0;
        buf_printf(&names, "%s%s", i > 0 ? ", " : "", modes[i].name);
    }
    error_format(err, ERR_USAGE, "unknown mode \"%.100s\"; the modes are: %s", name,
                 buf_text(&names));
    return json_blame(err, permissions, "defaultMode");
}

static void add_unlisted(struct draft *draft, const struct mode *mode)
{
    CLEANUP(string_free) char *subject = xasprintf("mode %s", mode->name);
    if (mode->edits == EFFECT_ALLOW)
        draft_add(draft, EFFECT_ALLOW, ACTION_WRITE, "**", subject);
    if (mode->edits == EFFECT_ASK)
        draft_ask_otherwise(draft, ACTION_WRITE, subject);
    if (mode->others == EFFECT_ASK)
        draft_ask_otherwise(draft, ACTION_EXEC, subject);
    static const enum action others[] = {ACTION_EXEC, ACTION_NET, ACTION_TOOL};
    for (size_t i = 0; i < COUNT(others) && mode->others == EFFECT_ALLOW; i++)
        draft_add(draft, EFFECT_ALLOW, others[i], "*", subject);
}

int import_claude(const json_t *settings, struct import *out, struct error *err)
{
    /* Any other might be a mistyped "deny". */
    static const char *const known[] = {"allow",
                                        "ask",
                                        "deny",
                                        "additionalDirectories",
                                        "defaultMode",
                                        "disableBypassPermissionsMode",
                                        "disableAutoMode",
                                        NULL};
    json_t *permissions = NULL;
    json_t *sandbox = NULL;
    const struct mode *mode = NULL;
    if (json_get_member(settings, "sandbox", OPTIONAL, JSON_OBJECT, &sandbox, err) < 0 ||
        json_get_member(settings, "permissions", sandbox ? OPTIONAL : REQUIRED, JSON_OBJECT,
                        &permissions, err) < 0 ||
        (permissions && json_expect_keys(permissions, known, err) < 0) ||
        read_mode(permissions, &mode, err) < 0)
        return -1;
    if (mode->others == EFFECT_ALLOW &&
        json_object_get(permissions, "disableBypassPermissionsMode"))
        mode = &modes[0];

    CLEANUP(draft_done) struct draft draft = draft_new();
    draft_add(&draft, EFFECT_ALLOW, ACTION_READ, "**", "the project");
    draft_add(&draft, EFFECT_ALLOW, ACTION_READ, "@toolchains", "runs need this");
    if (add_rules(&draft, permissions, mode, EFFECT_ALLOW, err) < 0 ||
        add_directories(&draft, permissions, mode, err) < 0 ||
        add_rules(&draft, permissions, mode, EFFECT_ASK, err) < 0 ||
        add_rules(&draft, permissions, mode, EFFECT_DENY, err) < 0 ||
        (sandbox && sandbox_add_limits(&draft, sandbox, err) < 0))
        return -1;
    add_unlisted(&draft, mode);
    if (json_object_get(settings, "hooks"))
        draft_note(&draft, "hooks", "they are programs, so what they refuse is not in this policy");
    return draft_finish(&draft, out, err);
}
