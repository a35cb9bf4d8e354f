#include <stdlib.h>
#include <unistd.h>

#include "agents/hook/protocol.h"
#include "base/alloc.h"
#include "base/formats/document.h"
#include "base/home.h"
#include "base/path.h"
#include "base/text.h"

#define TRUST_MAX_BYTES (4 << 20)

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
    /* Any other sub-agent may be on another machine. */
    {SHAPE_SUBAGENT, "invoke_agent", "agent_name", "generalist codebase_investigator cli_help"},
    {SHAPE_NAMED, "google_web_search activate_skill read_mcp_resource", "", ""},
    {SHAPE_BOOKKEEPING,
     "write_todos ask_user enter_plan_mode exit_plan_mode complete_task update_topic "
     "get_internal_docs list_background_processes read_background_output list_mcp_resources "
     "tracker_create_task tracker_update_task tracker_get_task tracker_list_tasks "
     "tracker_add_dependency tracker_visualize",
     "", ""},
    {0},
};

static const struct notice notices[] = {{"BeforeAgent", NOTICE_PROMPT}, {0}};

static const struct scoped_files settings[] = {
    {"/etc/gemini-cli/system-defaults.json", SCOPE_SYSTEM, "GEMINI_CLI_SYSTEM_DEFAULTS_PATH"},
    {"settings.json", .scope = SCOPE_USER},
    {".gemini/settings.json", .scope = SCOPE_PROJECT},
    {"/etc/gemini-cli/settings.json", SCOPE_SYSTEM, "GEMINI_CLI_SYSTEM_SETTINGS_PATH"},
    {0},
};

static const struct scoped_files rules[] = {
    {"policies/*.toml", .scope = SCOPE_USER},
    {"/etc/gemini-cli/policies/*.toml", .scope = SCOPE_SYSTEM},
    {0},
};

#define ONLY_LISTED "only the listed commands may run, and each now starts with `writ run`"

static const struct hook_switch switches[] = {
    {"hooksConfig.enabled", "no hook runs", .when = false},
    {"tools.sandbox", "commands fail, since `writ run` cannot start inside that", .when = true},
    {"tools.core", ONLY_LISTED, "run_shell_command(", .when = true},
    {"tools.allowed", ONLY_LISTED, "run_shell_command(", .when = true},
    {0},
};

static const struct own_files own_files[] = {
    {"tool-outputs/*/*", OWN_PROJECT, false}, {"*/plans", OWN_PROJECT, false},
    {"*/plans/*.md", OWN_PROJECT, true},      {"memory", OWN_PROJECT, false},
    {"memory/*.md", OWN_PROJECT, true},       {0},
};

static int answer(const struct ruling *ruling, const json_t *input)
{
    json_t *output = json_pack("{ss so}", "decision", effect_name(ruling->effect), "reason",
                               ruling_reason(ruling));
    if (ruling->value)
        json_put(output, "hookSpecificOutput",
                 json_pack("{ss so}", "hookEventName", "BeforeTool", "tool_input",
                           ruling_input(ruling, input)));
    return ruling_print(output);
}

/* It takes the first in PATH, and only if that is the system's. */
static bool uses_ripgrep(void)
{
    struct span rest = span_of(setting_of("PATH") ? setting_of("PATH") : "");
    for (struct span entry; span_next(&rest, ':', &entry);) {
        CLEANUP(string_free) char *path = xasprintf("%.*s/rg", (int)entry.len, entry.data);
        CLEANUP(string_free) char *real = access(path, X_OK) == 0 ? realpath(path, NULL) : NULL;
        if (real)
            return path_below("/usr/bin", real) || path_below("/usr/local/bin", real) ||
                   path_below("/bin", real);
    }
    return false;
}

/* It takes one glob of ripgrep's, or else one pathspec of git's. Each selects nothing as the other.
 */
static char *exclude(const char *glob, const struct strings *names)
{
    if (glob && strcmp(glob, "*") != 0 && strcmp(glob, "**/*") != 0)
        return NULL;
    CLEANUP(string_free) char *choices = strings_join(names, ",");
    if (uses_ripgrep())
        return xasprintf("!{%s}", choices);
    for (size_t i = 1; i < names->count; i++)
        if (!text_starts_with(names->items[i], names->items[0]))
            return NULL;
    return xasprintf(":!*%s*", names->items[0]);
}

/* The longest of the listed paths that holds the directory decides. */
static bool trusts(const char *home, const char *directory)
{
    const char *forced = setting_of("GEMINI_CLI_TRUST_WORKSPACE");
    if (forced && (strcmp(forced, "true") == 0 || strcmp(forced, "false") == 0))
        return forced[0] == 't';
    const char *moved = setting_of("GEMINI_CLI_TRUSTED_FOLDERS_PATH");
    CLEANUP(string_free) char *usual = path_join(home, "trustedFolders.json");
    CLEANUP(json_free) json_t *folders = NULL;
    struct error ignored;
    if (document_read_json(moved ? moved : usual, TRUST_MAX_BYTES, &folders, &ignored) < 0)
        return false;

    const char *longest = "";
    const char *path = NULL;
    json_t *level = NULL;
    json_object_foreach (folders, path, level) {
        bool means_parent = strcmp(json_peek_text(folders, path), "TRUST_PARENT") == 0;
        CLEANUP(string_free) char *meant = means_parent ? path_parent(path) : xstrdup(path);
        CLEANUP(string_free) char *real = realpath(meant, NULL);
        if (real && path_below(real, directory) && strlen(path) > strlen(longest))
            longest = path;
    }
    return strncmp(json_peek_text(folders, longest), "TRUST_", strlen("TRUST_")) == 0;
}

const struct hook_protocol hook_gemini = {
    .event = "BeforeTool",
    .notices = notices,
    .tools = tools,
    .rewriting = REWRITING_IN_TURN,
    .asks_blindly = true,
    .decodes = true,
    .answer = answer,
    .exclude = exclude,
    .settings = settings,
    .timeout_units_per_s = 1000,
    .switches = switches,
    .disabled_key = "hooksConfig.disabled",
    .off_variables = LIST("GEMINI_RESTRICTED_MODE"),
    .advice = "Gemini CLI skips it in every folder that you have not trusted, a new worktree too.",
    .trusts = trusts,
    .trust_key = "security.folderTrust.enabled",
    .rules = rules,
    .strict_words = LIST("deny", "ask_user"),
    .instructions = LIST("GEMINI.md", "AGENTS.md"),
    .imports = true,
    .projects = "tmp",
    .own_files = own_files,
};
