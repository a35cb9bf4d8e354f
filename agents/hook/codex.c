#include "agents/hook/protocol.h"

/* A hook gets a tool's namespace and its name with nothing between them. */
static const struct tool tools[] = {
    {SHAPE_SHELL, "Bash", "command", "workdir"},
    {SHAPE_PATCH, "apply_patch", "command", ""},
    {SHAPE_READ, "view_image", "path", ""},
    {SHAPE_NAMED, "read_mcp_resource", "", ""},
    {SHAPE_BOOKKEEPING,
     "update_plan request_user_input request_user_input_async send_message_to_user_async "
     "tool_search write_stdin list_agent_models list_mcp_resources list_mcp_resource_templates "
     "create_goal get_goal update_goal clocksleep clockcurr_time",
     "", ""},
    {SHAPE_BOOKKEEPING,
     "wait_agent close_agent multi_agent_v1wait_agent multi_agent_v1close_agent "
     "collaborationwait_agent collaborationinterrupt_agent collaborationlist_agents",
     "", ""},
    /* A sub-agent's calls come to the hook like its parent's. A message can wake one. */
    {SHAPE_SUBAGENT,
     "spawn_agent send_input resume_agent multi_agent_v1spawn_agent multi_agent_v1send_input "
     "multi_agent_v1resume_agent collaborationspawn_agent collaborationsend_message "
     "collaborationfollowup_task",
     "", "*"},
    {0},
};

static const struct notice notices[] = {{"UserPromptSubmit", NOTICE_PROMPT}, {0}};

static const struct scoped_files settings[] = {
    {"hooks.json", .scope = SCOPE_USER},
    {".codex/hooks.json", .scope = SCOPE_PROJECT},
    {"/etc/codex/hooks.json", .scope = SCOPE_SYSTEM},
    {0},
};

static const struct scoped_files rules[] = {
    {"rules/*.rules", .scope = SCOPE_USER},
    {".codex/rules/*.rules", .scope = SCOPE_PROJECT},
    {"/etc/codex/rules/*.rules", .scope = SCOPE_SYSTEM},
    {0},
};

/* Codex counts an allow that changes nothing as a broken hook. */
static int answer(const struct ruling *ruling, const json_t *input)
{
    bool changes_nothing = ruling->effect == EFFECT_ALLOW && !ruling->value;
    return changes_nothing ? 0 : ruling_print_pre_tool_use(ruling, input);
}

const struct hook_protocol hook_codex = {
    .event = "PreToolUse",
    .notices = notices,
    .tools = tools,
    .rewriting = REWRITING_LAST_WINS,
    .cannot_ask = true,
    .answer = answer,
    .settings = settings,
    .timeout_units_per_s = 1,
    .has_strict_json = true,
    .lists_hooks = true,
    .advice = "Start Codex with --sandbox danger-full-access: `writ run` cannot start inside its "
              "own sandbox.",
    .rules = rules,
    .strict_words = LIST("forbidden", "prompt"),
    .instructions = LIST("AGENTS.md", "AGENTS.override.md"),
};
