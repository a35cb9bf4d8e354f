#include "agents/hook/protocol.h"
#include "base/text.h"

#define ASK_STATUS 1

static const struct tool tools[] = {
    {SHAPE_SHELL, "Bash shell_command async_shell_command", "cmd command", "cwd workdir"},
    {SHAPE_PATCH, "apply_patch", "patchText patch input", ""},
    {SHAPE_READ, "Read view_media look_at get_diagnostics", "path", ""},
    {SHAPE_WRITE_WHOLE, "create_file", "path", ""},
    {SHAPE_WRITE, "edit_file undo_edit format_file delete_file", "path", ""},
    {SHAPE_LIST, "glob Glob", "path", "filePattern"},
    {SHAPE_LIST, "list_directory", "path", ""},
    {SHAPE_SEARCH, "Grep", "path", "glob"},
    {SHAPE_URL, "read_web_page", "url", ""},
    {SHAPE_SUBAGENT, "Task", "", "*"},
    {SHAPE_BOOKKEEPING,
     "todo_read todo_write mermaid shell_command_status shell_command_kill get_current_time", "",
     ""},
    {0},
};

static const struct scoped_files settings[] = {
    {"settings.json", SCOPE_USER, "AMP_SETTINGS_FILE"},
    {".amp/settings.json", .scope = SCOPE_PROJECT},
    {0},
};

static const struct hook_switch switches[] = {
    {"amp.dangerouslyAllowAll", "no rule is asked", .when = true},
    {0},
};

static int answer(const struct ruling *ruling, const json_t *input)
{
    (void)input;
    if (ruling->effect == EFFECT_ALLOW)
        return 0;
    text_print(stderr, "writ: %s\n", ruling->reason);
    return ruling->effect == EFFECT_ASK ? ASK_STATUS : RULING_DENIAL_STATUS;
}

const struct hook_protocol hook_amp = {
    .event = "delegate",
    .tools = tools,
    .prompts = true,
    .tool_variable = "AGENT_TOOL_NAME",
    .answer = answer,
    .settings = settings,
    .switches = switches,
    .advice = "Amp lets no hook rewrite a command, so its commands are judged but not sandboxed.\n"
              "It skips the hook with --dangerously-allow-all.",
    .instructions = LIST("AGENTS.md", "AGENT.md", "CLAUDE.md"),
    .imports = true,
};
