#include "agents/agent.h"

static const struct tool tools[] = {
    {SHAPE_SHELL, "Bash Monitor", "command", ""},
    {SHAPE_READ, "Read NotebookRead LSP", "file_path notebook_path filePath", ""},
    {SHAPE_WRITE_WHOLE, "Write", "file_path notebook_path", ""},
    {SHAPE_WRITE, "Edit MultiEdit NotebookEdit", "file_path notebook_path", ""},
    {SHAPE_LIST, "Glob", "path", "pattern"},
    {SHAPE_LIST, "LS", "path", ""},
    {SHAPE_SEARCH, "Grep", "path", "glob"},
    {SHAPE_URL, "WebFetch", "url", ""},
    {SHAPE_SUBAGENT, "Agent Task", "subagent_type", ""},
    {SHAPE_BOOKKEEPING,
     "TodoWrite TodoRead TaskCreate TaskGet TaskList TaskUpdate TaskOutput TaskStop BashOutput "
     "KillShell KillBash AskUserQuestion EnterPlanMode ExitPlanMode EnterWorktree ExitWorktree "
     "ToolSearch StructuredOutput CronList",
     "", ""},
    {0},
};

const struct agent agent_claude = {
    .name = "claude",
    .title = "Claude Code",
    .home = {"CLAUDE_CONFIG_DIR", NULL, ".claude"},
    .launch = &launch_claude,
    .hook =
        {
            .event = "PreToolUse",
            .settings = "settings.json",
            .advice = "Turn Claude Code's own sandbox off: `writ run` cannot start inside it.",
            .tools = tools,
            .timeout_units_per_s = 1,
            .rewrites = true,
            .prompts = true,
            .names_subagents = true,
            .leaves_worktrees = true,
            .answer = ruling_print_pre_tool_use,
        },
};
