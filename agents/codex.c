#include "agents/agent.h"

static const struct tool tools[] = {
    {SHAPE_SHELL, "Bash", "command", "workdir"},
    {SHAPE_PATCH, "apply_patch", "command", ""},
    {SHAPE_READ, "view_image", "path", ""},
    {SHAPE_BOOKKEEPING,
     "update_plan request_user_input tool_search write_stdin list_agent_models spawn_agent "
     "send_input resume_agent wait_agent close_agent",
     "", ""},
    {0},
};

/* Codex counts an allow that changes nothing as a broken hook. */
static int answer(const struct ruling *ruling, const json_t *input)
{
    bool changes_nothing = ruling->effect == EFFECT_ALLOW && !ruling->command;
    return changes_nothing ? 0 : ruling_print_pre_tool_use(ruling, input);
}

const struct agent agent_codex = {
    .name = "codex",
    .title = "Codex",
    .home = {"CODEX_HOME", NULL, ".codex"},
    .launch = &launch_codex,
    .hook =
        {
            .event = "PreToolUse",
            .settings = "hooks.json",
            .advice = "Codex skips the hook until you trust it with /hooks. Once you have, start "
                      "Codex with\n--sandbox danger-full-access: `writ run` cannot start inside "
                      "its own sandbox.",
            .tools = tools,
            .timeout_units_per_s = 1,
            .rewrites = true,
            .answer = answer,
        },
};
