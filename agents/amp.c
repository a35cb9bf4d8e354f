#include "agents/agent.h"
#include "base/text.h"

#define ASK_STATUS 1

static const struct tool tools[] = {
    {SHAPE_SHELL, "Bash", "cmd command", "cwd"},
    {SHAPE_READ, "Read", "path", ""},
    {SHAPE_WRITE_WHOLE, "create_file", "path", ""},
    {SHAPE_WRITE, "edit_file undo_edit format_file", "path", ""},
    {SHAPE_LIST, "glob", "path", "filePattern"},
    {SHAPE_LIST, "list_directory", "path", ""},
    {SHAPE_SEARCH, "Grep", "path", "glob"},
    {SHAPE_URL, "read_web_page", "url", ""},
    {SHAPE_BOOKKEEPING, "todo_read todo_write mermaid Task", "", ""},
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

const struct agent agent_amp = {
    .name = "amp",
    .title = "Amp",
    .home = {"XDG_CONFIG_HOME", "amp", ".config/amp"},
    .hook =
        {
            .event = "delegate",
            .settings = "settings.json",
            .advice =
                "Amp lets no hook rewrite a command, so its commands are judged but not sandboxed.",
            .tools = tools,
            .prompts = true,
            .tool_variable = "AGENT_TOOL_NAME",
            .answer = answer,
        },
};
