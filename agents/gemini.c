#include "agents/agent.h"

static const struct tool tools[] = {
    {SHAPE_SHELL, "run_shell_command", "command", "dir_path directory"},
    {SHAPE_READ, "read_file", "file_path absolute_path", ""},
    {SHAPE_READ_MANY, "read_many_files", "include paths", ""},
    {SHAPE_WRITE_WHOLE, "write_file", "file_path", ""},
    {SHAPE_LOOSE_WRITE, "replace edit", "file_path", ""},
    {SHAPE_LIST, "glob", "dir_path path", "pattern"},
    {SHAPE_LIST, "list_directory", "dir_path path", ""},
    {SHAPE_SEARCH, "grep_search search_file_content", "dir_path path", "include_pattern include"},
    {SHAPE_URLS, "web_fetch", "prompt url", ""},
    {SHAPE_BOOKKEEPING,
     "write_todos ask_user enter_plan_mode exit_plan_mode complete_task update_topic "
     "get_internal_docs tracker_create_task tracker_update_task tracker_get_task "
     "tracker_list_tasks tracker_add_dependency tracker_visualize",
     "", ""},
    {0},
};

static int answer(const struct ruling *ruling, const json_t *input)
{
    json_t *output = json_pack("{ss so}", "decision", effect_name(ruling->effect), "reason",
                               ruling_reason(ruling));
    if (ruling->command)
        json_put(output, "hookSpecificOutput",
                 json_pack("{ss so}", "hookEventName", "BeforeTool", "tool_input",
                           ruling_input(ruling, input)));
    return ruling_print(output);
}

const struct agent agent_gemini = {
    .name = "gemini",
    .title = "Gemini CLI",
    .home = {"GEMINI_CLI_HOME", ".gemini", ".gemini"},
    .launch = &launch_gemini,
    .hook =
        {
            .event = "BeforeTool",
            .settings = "settings.json",
            .advice = "Turn Gemini CLI's own sandbox off: `writ run` cannot start inside it.",
            .tools = tools,
            .timeout_units_per_s = 1000,
            .rewrites = true,
            .decodes = true,
            .answer = answer,
        },
};
