#include "policy/import/tools/gemini_rules.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "policy/import/commands.h"
#include "policy/import/resources.h"
#include "policy/import/syntax/regex.h"

static const struct {
    const char *tool;
    const char *class;
    enum action action;
    const char *argument;
} channels[] = {
    [GEMINI_COMMANDS] = {GEMINI_SHELL, "ShellTool", ACTION_EXEC, "command"},
    [GEMINI_READS] = {"read_file", "ReadFileTool", ACTION_READ, "file_path"},
    [GEMINI_WRITES] = {"write_file", "WriteFileTool", ACTION_WRITE, "file_path"},
    [GEMINI_EDITS] = {"replace", "EditTool", ACTION_WRITE, "file_path"},
    [GEMINI_FETCHES] = {"web_fetch", "WebFetchTool", ACTION_NET, NULL},
    [GEMINI_TOOLS] = {NULL, NULL, ACTION_TOOL, NULL},
};

/* Gemini CLI asks about these under a rule that allows its whole shell tool. */
static const char *const dangerous[] = {
    "rm -f *",          "rm -rf *",           "rm -fr *",
    "ln -*s*",          "ln * -*s*",          "find *-exec*",
    "find *-ok*",       "find *-delete*",     "find *-fls*",
    "find *-fprint*",   "rg *--pre*",         "rg *-z*",
    "rg *--hostname-*", "base64 *-o*",        "git -c*",
    "git * -c *",       "git *--config-env*", "git *--output*",
    "git *--ext-diff*", "git *--textconv*",   "git *--paginate*",
    "git *--exec*",     "git branch *",
};

struct gemini_rules gemini_rules_new(struct draft *draft)
{
    struct gemini_rules rules = {.draft = draft};
    for (size_t i = 0; i < COUNT(channels); i++)
        rules.rankings[i].action = channels[i].action;
    return rules;
}

const char *gemini_tool_name(enum gemini_channel channel)
{
    return channels[channel].tool;
}

const char *gemini_class_name(enum gemini_channel channel)
{
    return channels[channel].class;
}

/* Under a rule on the whole tool, Gemini CLI has its own view of some commands. */
static void add_whole_shell(const struct foreign *rule)
{
    struct foreign own = {rule->draft,
                          NULL,
                          EFFECT_ASK,
                          "Gemini CLI takes this for dangerous",
                          .ranking = rule->ranking,
                          .priority = rule->priority};
    if (rule->effect == EFFECT_ASK && !rule->inexact)
        foreign_read_only(&own, COMMON_READ_ONLY);
    for (size_t i = 0; i < COUNT(dangerous) && rule->effect == EFFECT_ALLOW && !rule->inexact; i++)
        foreign_carry(&own, ACTION_EXEC, dangerous[i]);
    foreign_carry(rule, ACTION_EXEC, "*");
}

static void add_prefix(const struct foreign *rule, const char *prefix)
{
    CLEANUP(buf_done) struct buf line = {0};
    for (const char *at = prefix; *at; at++)
        buf_printf(&line, "%s%c", *at == '*' ? "\\" : "", *at);
    buf_add_text(&line, " *");
    if (!prefix[0] || prefix[strlen(prefix) - 1] == ' ')
        foreign_note(rule,
                     "in Gemini CLI a prefix must end where a word does, so it never matches");
    if (prefix[0] && (rule->effect != EFFECT_ALLOW || prefix[strlen(prefix) - 1] != ' '))
        foreign_line(rule, buf_text(&line));
}

/* Gemini CLI knows these wildcards alone: "*", "mcp_*" and "mcp_SERVER_*". */
static void add_other_tool(const struct foreign *rule, const char *tool)
{
    const char *star = strchr(tool, '*');
    bool is_known = star == tool || (text_starts_with(tool, "mcp_") && star && star[-1] == '_');
    struct foreign own = *rule;
    if (star && (!is_known || star[1]))
        own.inexact = "Gemini CLI takes this * for itself, so it matches no tool there";
    if (text_ends_with(tool, "Tool") && rule->effect == EFFECT_ALLOW)
        own.inexact = "Gemini CLI's policy knows a tool by its name, and not by its class";
    foreign_tool(&own, tool);
}

static bool names(const char *tool, enum gemini_channel channel)
{
    if (channel != GEMINI_TOOLS)
        return strcmp(tool, "*") == 0 || strcmp(tool, channels[channel].tool) == 0;
    for (size_t i = 0; i < GEMINI_TOOLS; i++)
        if (strcmp(tool, channels[i].tool) == 0)
            return false;
    return true;
}

void gemini_rules_add_plain(struct gemini_rules *rules, struct foreign rule, const char *tool,
                            const char *prefix)
{
    for (enum gemini_channel channel = 0; channel <= GEMINI_TOOLS; channel++) {
        enum action action = channels[channel].action;
        rule.ranking = &rules->rankings[channel];
        if (!names(tool, channel) || (prefix && channel != GEMINI_COMMANDS))
            continue;
        if (prefix)
            add_prefix(&rule, prefix);
        else if (channel == GEMINI_COMMANDS)
            add_whole_shell(&rule);
        else if (channel == GEMINI_TOOLS)
            add_other_tool(&rule, tool);
        else
            foreign_carry(&rule, action, action_is_file_access(action) ? "**" : "*");
    }
}

/*
 * From a glob on a call's JSON to one on a single argument. If that says less than the glob,
 * *inexact says why. NULL if the glob cannot match that JSON.
 */
static char *glob_for_argument(const char *glob, const char *argument, const char **inexact)
{
    CLEANUP(string_free) char *key = xasprintf("\"%s\":", argument);
    const char *named = strstr(glob, key);
    const char *value = named ? named + strlen(key) : glob;
    if (named && *value == ' ')
        return NULL;
    value += named && *value == '"';
    size_t len = strcspn(value, "\"");
    bool ends = value[len] && (len < 2 || value[len - 1] != '\\' || value[len - 2] != '\\');
    bool says_more = (named && named - glob > 1) || (value[len] && strcmp(value + len, "\"*") != 0);
    if (says_more || (value[len] && !ends) || strstr(value, "\\\\"))
        *inexact = "it speaks of quotes, or of more than the one argument that Writ judges";
    if (!named && says_more)
        return xstrdup("*");
    const char *escape = strstr(value, "\\\\");
    if (escape && escape < value + len)
        return xasprintf("%.*s*", (int)(escape - value), value);
    return xstrndup(value, len);
}

/* The argument may be absolute or relative, and here it starts at the worktree's root. */
static void add_path(struct foreign rule, enum action action, const char *glob)
{
    if (rule.effect == EFFECT_ALLOW && strcmp(glob, "*") != 0)
        rule.inexact = "it is tried on the text of a call, and not on the path that this leads to";
    foreign_flat_path(&rule, action, glob);
    if (text_starts_with(glob, "*/"))
        foreign_flat_path(&rule, action, glob + 2);
}

static void add_glob(struct foreign rule, enum gemini_channel channel, const char *tool,
                     const char *glob)
{
    if (!channels[channel].argument) {
        rule.inexact = strcmp(glob, "*") == 0 ? rule.inexact : "a right names a whole tool or host";
        if (channel == GEMINI_TOOLS)
            add_other_tool(&rule, tool);
        else
            foreign_carry(&rule, ACTION_NET, "*");
        return;
    }
    CLEANUP(string_free)
    char *value = glob_for_argument(glob, channels[channel].argument, &rule.inexact);
    if (value && channel == GEMINI_COMMANDS)
        foreign_line(&rule, value);
    else if (value)
        add_path(rule, channels[channel].action, value);
}

int gemini_rules_add(struct gemini_rules *rules, struct foreign rule, struct gemini_match match,
                     struct error *err)
{
    if (!match.expression) {
        gemini_rules_add_plain(rules, rule, match.tool, match.prefix);
        return 0;
    }
    bool allows = rule.effect == EFFECT_ALLOW;
    CLEANUP(regex_globs_done) struct regex_globs globs = {0};
    if (regex_to_globs(match.expression, allows ? REGEX_WITHIN : REGEX_COVERING, &globs, err) < 0)
        return error_wrap(err, "the regular expression");
    if (globs.inexact && allows) {
        CLEANUP(string_free)
        char *why = xconcat(globs.inexact, globs.items.count ? "; the rest of it is allowed" : "");
        foreign_drop(&rule, why);
    } else if (globs.inexact) {
        rule.inexact = globs.inexact;
    }
    for (enum gemini_channel channel = 0; channel <= GEMINI_TOOLS; channel++) {
        rule.ranking = &rules->rankings[channel];
        for (size_t i = 0; i < globs.items.count && names(match.tool, channel); i++)
            add_glob(rule, channel, match.tool, globs.items.items[i]);
    }
    return 0;
}

void gemini_rules_settle(struct gemini_rules *rules)
{
    enum effect rest[COUNT(channels)];
    rules->rankings[GEMINI_WRITES].reads = &rules->rankings[GEMINI_READS];
    rules->rankings[GEMINI_EDITS].reads = &rules->rankings[GEMINI_READS];
    for (size_t i = 0; i < COUNT(channels); i++)
        rest[i] = ranking_settle(&rules->rankings[i], rules->draft);
    if (rest[GEMINI_WRITES] != rest[GEMINI_EDITS])
        draft_report(rules->draft, OUTCOME_NOTE, "write_file, replace",
                     "both are `write` here, so the stricter of their rules holds for both");
    if (rest[GEMINI_READS] != EFFECT_ALLOW)
        draft_report(rules->draft, OUTCOME_NOTE, "read_file",
                     "it is not allowed, and here that holds for commands too; `writ policy add "
                     "allow 'read:**'` lets both read the project");
    if (rest[GEMINI_EDITS] < rest[GEMINI_WRITES])
        rest[GEMINI_WRITES] = rest[GEMINI_EDITS];
    for (size_t i = 0; i < COUNT(channels); i++)
        if (i != GEMINI_EDITS)
            draft_otherwise(rules->draft, rest[i], channels[i].action, NULL);
}

void gemini_rules_done(struct gemini_rules *rules)
{
    for (size_t i = 0; i < COUNT(channels); i++)
        ranking_done(&rules->rankings[i]);
}
