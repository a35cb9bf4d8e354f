#include <unistd.h>

#include "agents/hook/protocol.h"
#include "base/alloc.h"
#include "base/home.h"
#include "base/text.h"
#include "policy/pattern/name.h"

static const struct tool tools[] = {
    {SHAPE_SHELL, "Bash", "command", ""},
    {SHAPE_BACKGROUND_SHELL, "Monitor", "command", ""},
    {SHAPE_READ, "Read NotebookRead LSP", "file_path notebook_path filePath", ""},
    {SHAPE_WRITE_WHOLE, "Write", "file_path notebook_path", ""},
    {SHAPE_WRITE, "Edit MultiEdit NotebookEdit", "file_path notebook_path", ""},
    {SHAPE_LIST, "Glob", "path", "pattern"},
    {SHAPE_LIST, "LS", "path", ""},
    {SHAPE_SEARCH, "Grep", "path", "glob"},
    {SHAPE_URL, "WebFetch", "url", ""},
    {SHAPE_SUBAGENT, "Agent Task", "subagent_type", ""},
    {SHAPE_MESSAGE, "SendMessage", "to", ""},
    {SHAPE_SKILL, "Skill", "skill", ""},
    {SHAPE_NAMED, "Workflow", "scriptPath", ""},
    {SHAPE_NAMED, "CronCreate ScheduleWakeup", "", "prompt"},
    {SHAPE_NAMED,
     "WebSearch CronDelete PushNotification RemoteTrigger ListMcpResourcesTool "
     "ReadMcpResourceTool",
     "", ""},
    {SHAPE_BOOKKEEPING,
     "TodoWrite TodoRead TaskCreate TaskGet TaskList TaskUpdate TaskOutput TaskStop BashOutput "
     "KillShell KillBash AskUserQuestion EnterPlanMode ExitPlanMode EnterWorktree ExitWorktree "
     "ToolSearch DeferredToolPlaceholder StructuredOutput CronList ListAgents ReportFindings "
     "ReadNotifications",
     "", ""},
    {0},
};

static const struct notice notices[] = {
    {"UserPromptSubmit", NOTICE_PROMPT},
    {"PreCompact", NOTICE_PROMPT},
    {"PreSkillShellCommand", NOTICE_SKILL_COMMAND},
    {"SubagentStart", NOTICE_SUBAGENT_START},
    {"SubagentStop", NOTICE_SUBAGENT_STOP},
    {"WorktreeCreate", NOTICE_WORKTREE_CREATE},
    {"WorktreeRemove", NOTICE_WORKTREE_REMOVE},
    {0},
};

static const struct scoped_files settings[] = {
    {"settings.json", .scope = SCOPE_USER},
    {".claude/settings.json", .scope = SCOPE_PROJECT},
    {".claude/settings.local.json", .scope = SCOPE_PROJECT},
    {".claude/settings.local.json", .scope = SCOPE_MAIN_CHECKOUT},
    {"/etc/claude-code/managed-settings.json", .scope = SCOPE_SYSTEM},
    {"/etc/claude-code/managed-settings.d/*.json", .scope = SCOPE_SYSTEM},
    {0},
};

static const struct hook_switch switches[] = {
    {"disableAllHooks", "no hook runs", .when = true},
    {"allowManagedHooksOnly", "only the hooks of managed settings run", .when = true,
     .only_in_system = true, .spares_system = true},
    {"strictPluginOnlyCustomization", "your own hooks do not run", "hooks", .when = true,
     .only_in_system = true, .spares_system = true},
    {"sandbox.enabled", "commands fail, since `writ run` cannot start inside that", .when = true},
    {0},
};

static const struct own_files own_files[] = {
    {"*/tool-results/*", OWN_PROJECT, false},
    {"*/subagents/*.jsonl", OWN_PROJECT, false},
    {"memory", OWN_PROJECT, false},
    {"memory/*.md", OWN_PROJECT, true},
    {"*/tasks/*.output", OWN_TEMPORARY, false},
    {"plans/*.md", OWN_SHARED, true},
    {0},
};

/* Each word becomes one of ripgrep's globs, of which the last that matches decides. */
static char *exclude(const char *glob, const struct strings *names)
{
    struct buf words = {0};
    buf_add_text(&words, glob ? glob : "");
    for (size_t i = 0; i < names->count; i++)
        buf_printf(&words, "%s!%s", words.len ? " " : "", names->items[i]);
    return buf_take(&words);
}

static char *name_project(const char *directory)
{
    struct buf name = {0};
    for (const char *at = directory; *at; at++)
        if ((*at & 0xc0) != 0x80)
            buf_add(&name, strchr(NAME_ALNUM, *at) ? at : "-", 1);
    return buf_take(&name);
}

static char *find_temporary(void)
{
    const char *own = setting_of("CLAUDE_CODE_TMPDIR");
    const char *chosen = own ? own : setting_of("TMPDIR");
    return xasprintf("%s/claude-%u", chosen ? chosen : "/tmp", getuid());
}

const struct hook_protocol hook_claude = {
    .event = "PreToolUse",
    .notices = notices,
    .tools = tools,
    .rewriting = REWRITING_LAST_WINS,
    .prompts = true,
    .names_subagents = true,
    .keeps_cd_unless = "CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR",
    .pid_variable = "CLAUDE_PID",
    .answer = ruling_print_pre_tool_use,
    .exclude = exclude,
    .settings = settings,
    .timeout_units_per_s = 1,
    .has_strict_json = true,
    .switches = switches,
    .off_variables = LIST("CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"),
    .advice = "Claude Code skips it with --bare or --safe-mode, or if --setting-sources leaves its "
              "file out.",
    .instructions = LIST("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/CLAUDE.md",
                         ".claude/AGENTS.md", ".claude/rules/*.md", ".claude/rules/*/*.md"),
    .skills = LIST(".claude/skills/*/SKILL.md", ".claude/commands/*.md"),
    .imports = true,
    .projects = "projects",
    .own_files = own_files,
    .name_project = name_project,
    .find_temporary = find_temporary,
};
