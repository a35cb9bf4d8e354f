/* Claude Code's settings.json. */
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "policy/import/commands.h"
#include "policy/import/resources.h"
#include "policy/import/tools/readers.h"
#include "policy/pattern/compare.h"
#include "policy/pattern/glob.h"
#include "policy/pattern/match.h"
#include "policy/pattern/name.h"
#include "policy/pattern/pattern.h"

/* The members of @safe that Claude Code runs without asking. */
static const char read_only[] =
    "[ *,basename *,cat *,cd *,cmp *,comm *,cut *,date,date -u,date +*,df *,diff *,dirname *,du *,"
    "echo *,false,file *,find *,grep *,head *,id *,jq *,ls *,md5sum *,nl *,nproc,od *,paste *,"
    "printf *,pwd,readlink *,realpath *,rev *,rg *,sed -n *,seq *,sha256sum *,sleep *,sort *,"
    "stat *,tac *,tail *,test *,tr *,tree *,true,uname *,uniq,uniq -c,wc *,which *,whoami,"
    "git blame *,git describe *,git diff *,git grep *,git log *,git ls-files *,git merge-base *,"
    "git rev-list *,git rev-parse *,git shortlog *,git show *,git status *,git branch,"
    "git branch -a,git branch -r,git branch -v,git branch -vv,git branch --show-current,"
    "git remote,git remote -v,git stash list,git tag,git worktree list";

/* What becomes of the edits in the project, and of the other calls, that no rule names. */
static const struct claude_mode {
    const char *name;
    enum effect edits;
    enum effect others;
    bool never_asks;
    bool never_edits;
} modes[] = {
    {"default", .edits = EFFECT_ASK, .others = EFFECT_ASK},
    {"manual", .edits = EFFECT_ASK, .others = EFFECT_ASK},
    {"auto", .edits = EFFECT_ASK, .others = EFFECT_ASK},
    {"acceptEdits", .edits = EFFECT_ALLOW, .others = EFFECT_ASK},
    {"plan", .edits = EFFECT_DENY, .others = EFFECT_ASK, .never_edits = true},
    {"dontAsk", .edits = EFFECT_DENY, .others = EFFECT_DENY, .never_asks = true},
    {"bypassPermissions", .edits = EFFECT_ALLOW, .others = EFFECT_ALLOW},
};

/* Tool(argument) */
struct claude_entry {
    struct foreign rule;
    const struct claude_mode *mode;
    const char *tool;
    const char *argument; /* NULL for the whole tool */
};

static bool is_tool(const struct claude_entry *entry, const char *name)
{
    return strcmp(entry->tool, name) == 0;
}

/* No wildcard approves what starts other commands or deletes. */
static void add_exceptions(const struct claude_entry *entry, const char *pattern)
{
    static const char *const exceptions[] = {"find *-exec*", "find *-ok*", "find *-delete*",
                                             "watch *",      "setsid *",   "flock *",
                                             "ionice *"};
    struct error malformed;
    CLEANUP(string_free) char *normal = NULL;
    if (entry->rule.effect != EFFECT_ALLOW || entry->mode->others == EFFECT_ALLOW ||
        !strchr(pattern, '*') || pattern_normalize(ACTION_EXEC, pattern, &normal, &malformed) < 0 ||
        strcmp(normal, "*") == 0)
        return;
    size_t budget = COMPARE_BUDGET;
    struct comparison comparison = {.action = ACTION_EXEC, .budget = &budget};
    for (size_t i = 0; i < COUNT(exceptions); i++) {
        CLEANUP(buf_done) struct buf example = {0};
        if (compare_overlap(&comparison, normal, exceptions[i], &example) != FINDING_NONE)
            draft_add(entry->rule.draft, entry->mode->others, ACTION_EXEC, exceptions[i],
                      "no wildcard approves this in Claude Code");
    }
}

static void add_command(const struct claude_entry *entry)
{
    const char *pattern = entry->argument ? entry->argument : "*";
    bool prefix = text_ends_with(pattern, ":*");
    CLEANUP(string_free)
    char *line =
        xasprintf("%.*s%s", (int)strlen(pattern) - (prefix ? 2 : 0), pattern, prefix ? " *" : "");
    if (strcmp(pattern, ":*") == 0) {
        foreign_drop(&entry->rule, "it has no command before :*");
    } else if (text_starts_with(pattern, "run_in_background:") ||
               text_starts_with(pattern, "dangerouslyDisableSandbox:")) {
        foreign_drop(&entry->rule, "a rule sees the command, and not the tool's other arguments");
    } else {
        foreign_line(&entry->rule, line);
        add_exceptions(entry, line);
    }
}

static void add_relative_path(const struct foreign *rule, enum action action, const char *path)
{
    bool allows = rule->effect == EFFECT_ALLOW;
    bool dotted = text_starts_with(path, "./");
    const char *name = path + (dotted ? 2 : 0);
    const char *after_name = name + strcspn(name, "/");
    bool bare = strcmp(after_name, "") == 0 || strcmp(after_name, "/") == 0;
    /* Only some versions anchor ./name and name/..., so each effect takes the safe side. */
    bool floats = allows ? bare && !dotted : bare || strcmp(after_name, "/**") == 0;
    CLEANUP(string_free)
    char *glob = xasprintf("%s%s", name, allows && floats && after_name[0] ? "*" : "");
    foreign_path(rule, action, floats && strcmp(name, ".") != 0 ? "**/" : "", glob);
}

static void add_path(const struct claude_entry *entry, enum action action)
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

/* One slash starts at the project, whose own bin or lib such a rule never meant. */
static bool means_system_directory(const char *path)
{
    for (const char *const *name =
             LIST("/bin/", "/dev/", "/etc/", "/lib/", "/opt/", "/sys/", "/tmp/", "/usr/", "/var/");
         *name; name++)
        if (text_starts_with(path, *name))
            return true;
    return false;
}

/* For the tools whose paths Claude Code accepts and never looks at. */
static void add_ignored_path(const struct claude_entry *entry, enum action action)
{
    if (entry->rule.effect == EFFECT_ALLOW || means_system_directory(entry->argument)) {
        foreign_drop(&entry->rule, "Claude Code ignores it; only Read(...) and Edit(...) count");
        return;
    }
    foreign_note(&entry->rule,
                 "Claude Code ignores it, since only Read(...) and Edit(...) count; here it holds");
    add_path(entry, action);
}

static void add_fetch(const struct claude_entry *entry)
{
    struct foreign unread = entry->rule;
    unread.inexact = "Claude Code reads only WebFetch(domain:HOST)";
    if (!entry->argument)
        foreign_carry(&entry->rule, ACTION_NET, "*");
    else if (text_starts_with(entry->argument, "domain:"))
        foreign_host(&entry->rule, entry->argument + strlen("domain:"));
    else
        foreign_host(&unread, entry->argument);
}

/* Claude Code starts a sub-agent without asking, and here each is an actor. */
static void add_subagent(const struct claude_entry *entry)
{
    CLEANUP(string_free) char *actor = xconcat("claude-", entry->argument ? entry->argument : "*");
    for (char *at = actor; *(at += strspn(at, NAME_ALNUM "_.-:*"));)
        *at = '_';
    foreign_carry(&entry->rule, ACTION_DELEGATE, actor);
}

static void add_tool(const struct claude_entry *entry, const char *name)
{
    bool is_server = text_starts_with(name, "mcp__") && !strchr(name, '*') &&
                     !strstr(name + strlen("mcp__"), "__");
    CLEANUP(string_free) char *pattern = xasprintf("%s%s", name, is_server ? "__*" : "");
    struct foreign rule = entry->rule;
    rule.inexact = entry->argument ? "a right names a whole tool" : NULL;
    foreign_tool(&rule, pattern);
}

/* A wildcard in a tool's name also reaches the tools that are other actions here. */
static void add_wildcard_tool(const struct claude_entry *entry)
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

static void add_entry(const struct claude_entry *entry)
{
    bool writes =
        is_tool(entry, "Write") || is_tool(entry, "MultiEdit") || is_tool(entry, "NotebookEdit");
    bool searches = is_tool(entry, "Glob") || is_tool(entry, "Grep");
    if (is_tool(entry, "Bash")) {
        add_command(entry);
    } else if (is_tool(entry, "Read")) {
        add_path(entry, ACTION_READ);
    } else if (is_tool(entry, "Edit") || (is_tool(entry, "Write") && !entry->argument)) {
        add_path(entry, ACTION_WRITE);
    } else if ((writes || searches) && entry->argument) {
        add_ignored_path(entry, writes ? ACTION_WRITE : ACTION_READ);
    } else if (is_tool(entry, "WebFetch")) {
        add_fetch(entry);
    } else if (is_tool(entry, "Agent") || is_tool(entry, "Task")) {
        add_subagent(entry);
    } else if (has_free_wildcard(entry->tool)) {
        add_wildcard_tool(entry);
    } else {
        add_tool(entry, entry->tool);
    }
}

static int add_rule(struct claude_entry entry, const char *text, struct error *err)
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

static int add_rules(struct draft *draft, struct source *file, const json_t *permissions,
                     const struct claude_mode *mode, enum effect effect, struct error *err)
{
    const char *key = effect_name(effect);
    CLEANUP(strings_done) struct strings rules = {0};
    if (source_strings(file, permissions, key, &rules, err) < 0)
        return -1;
    enum effect here = effect == EFFECT_ASK && mode->never_asks ? EFFECT_DENY : effect;
    for (size_t i = 0; i < rules.count; i++) {
        CLEANUP(string_free) char *text = xasprintf("%s %s", key, rules.items[i]);
        struct claude_entry entry = {.rule = {.draft = draft, .text = text, .effect = here},
                                     .mode = mode};
        if (rules.items[i][0] && add_rule(entry, rules.items[i], err) < 0)
            return json_blame_string(err, permissions, key, i);
    }
    return 0;
}

static int add_directories(struct draft *draft, struct source *file, const json_t *permissions,
                           const struct claude_mode *mode, struct error *err)
{
    CLEANUP(strings_done) struct strings paths = {0};
    if (source_strings(file, permissions, "additionalDirectories", &paths, err) < 0)
        return -1;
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

/* The last file that names a mode decides, and any file can forbid the one that never asks. */
static int read_mode(struct source *files, size_t count, const struct claude_mode **out,
                     struct error *err)
{
    const char *names[COUNT(modes) + 1] = {0};
    for (size_t i = 0; i < COUNT(modes); i++)
        names[i] = modes[i].name;
    size_t chosen = 0;
    bool may_bypass = true;
    for (struct source *file = files; file < files + count; file++) {
        json_t *permissions = NULL;
        if (source_check_slip(file->root, "permissions", err) < 0 ||
            source_object(file, file->root, "permissions", &permissions, err) < 0 ||
            source_choice(file, permissions, "defaultMode", OPTIONAL, names, &chosen, err) < 0)
            return source_blame(file, err);
        may_bypass &= !source_take(file, permissions, "disableBypassPermissionsMode");
    }
    *out = &modes[modes[chosen].others == EFFECT_ALLOW && !may_bypass ? 0 : chosen];
    return 0;
}

static int add_file(struct draft *draft, struct source *file, const struct claude_mode *mode,
                    struct error *err)
{
    const json_t *permissions = json_object_get(file->root, "permissions");
    json_t *sandbox = NULL;
    source_skip(file, file->root, "hooks", HOOKS_ARE_PROGRAMS);
    if (source_check_slip(permissions, "deny", err) < 0 ||
        source_check_slip(permissions, "ask", err) < 0 ||
        add_rules(draft, file, permissions, mode, EFFECT_ALLOW, err) < 0 ||
        add_directories(draft, file, permissions, mode, err) < 0 ||
        add_rules(draft, file, permissions, mode, EFFECT_ASK, err) < 0 ||
        add_rules(draft, file, permissions, mode, EFFECT_DENY, err) < 0 ||
        source_object(file, file->root, "sandbox", &sandbox, err) < 0)
        return -1;
    for (const char *const *key = LIST("enabled", "autoAllowBashIfSandboxed",
                                       "allowUnsandboxedCommands", "excludedCommands");
         *key; key++)
        source_skip(file, sandbox, *key,
                    "here each command runs in Writ's sandbox, and needs an allow as well");
    return srt_add_limits(draft, file, sandbox, err);
}

/* Whether the last file that speaks of Claude Code's own sandbox turns it on. */
static bool has_sandbox(const struct source *files, size_t count)
{
    const json_t *enabled = NULL;
    while (count > 0 && !enabled)
        enabled = json_object_get(json_object_get(files[--count].root, "sandbox"), "enabled");
    return json_is_true(enabled);
}

int claude_read(struct draft *draft, struct source *files, size_t count, struct error *err)
{
    const struct claude_mode *mode = NULL;
    if (read_mode(files, count, &mode, err) < 0)
        return -1;
    draft_add(draft, EFFECT_ALLOW, ACTION_READ, "**", "the project");
    if (mode->others != EFFECT_ALLOW)
        foreign_read_only(&(struct foreign){.draft = draft}, read_only);
    for (struct source *file = files; file < files + count; file++) {
        draft_enter(draft, file->given);
        if (add_file(draft, file, mode, err) < 0)
            return source_blame(file, err);
    }

    CLEANUP(string_free) char *reason = xasprintf("mode %s", mode->name);
    draft_otherwise(draft, mode->edits, ACTION_WRITE, reason);
    draft_otherwise(draft, mode->others, ACTION_EXEC, reason);
    bool limits_hosts = mode->others == EFFECT_ALLOW && has_sandbox(files, count);
    draft_otherwise(draft, limits_hosts ? EFFECT_ASK : mode->others, ACTION_NET, reason);
    draft_otherwise(draft, mode->others, ACTION_TOOL, reason);
    draft_enter(draft, NULL);
    if (mode->edits == EFFECT_ASK)
        draft_report(draft, OUTCOME_NOTE, reason,
                     "edits ask, and here so do the files that a command writes; `writ policy add "
                     "allow 'write:**'` lifts both");
    return 0;
}
