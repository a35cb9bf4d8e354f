/* Each agent's tools, and where a call of each says what it would touch. */
#include <string.h>

#include "base/alloc.h"
#include "cli/hook/needs.h"
#include "cli/hook/subagent.h"

#define WILDCARDS "*?[]{}()!\\"
#define GLOB_JOINTS "/{,}[]\\"

enum shape {
    SHAPE_BOOKKEEPING,
    SHAPE_SHELL,
    SHAPE_READ,
    SHAPE_READ_MANY,
    SHAPE_WRITE,
    SHAPE_WRITE_WHOLE, /* the file becomes the call's "content" */
    SHAPE_LOOSE_WRITE,
    SHAPE_LIST, /* sees names alone */
    SHAPE_SEARCH,
    SHAPE_PATCH,
    SHAPE_URL,
    SHAPE_URLS, /* a sentence under the field's first name, and one URL under any other */
    SHAPE_SUBAGENT,
};

/* Each text is words with a space between them. Of a field's names, the first is the current. */
static const struct tool {
    enum agent_kind agent;
    enum shape shape;
    const char *names;
    const char *subject; /* the field that has the command, path or URL */
    const char *detail;  /* a command's directory, or a listing's or a search's glob */
} tools[] = {
    {AGENT_CLAUDE, SHAPE_SHELL, "Bash Monitor", "command", ""},
    {AGENT_CLAUDE, SHAPE_READ, "Read NotebookRead LSP", "file_path notebook_path filePath", ""},
    {AGENT_CLAUDE, SHAPE_WRITE_WHOLE, "Write", "file_path notebook_path", ""},
    {AGENT_CLAUDE, SHAPE_WRITE, "Edit MultiEdit NotebookEdit", "file_path notebook_path", ""},
    {AGENT_CLAUDE, SHAPE_LIST, "Glob", "path", "pattern"},
    {AGENT_CLAUDE, SHAPE_LIST, "LS", "path", ""},
    {AGENT_CLAUDE, SHAPE_SEARCH, "Grep", "path", "glob"},
    {AGENT_CLAUDE, SHAPE_URL, "WebFetch", "url", ""},
    {AGENT_CLAUDE, SHAPE_SUBAGENT, "Agent Task", "subagent_type", ""},
    {AGENT_CLAUDE, SHAPE_BOOKKEEPING,
     "TodoWrite TodoRead TaskCreate TaskGet TaskList TaskUpdate TaskOutput TaskStop BashOutput "
     "KillShell KillBash AskUserQuestion EnterPlanMode ExitPlanMode EnterWorktree ExitWorktree "
     "ToolSearch StructuredOutput CronList",
     "", ""},

    {AGENT_CODEX, SHAPE_SHELL, "Bash", "command", "workdir"},
    {AGENT_CODEX, SHAPE_PATCH, "apply_patch", "command", ""},
    {AGENT_CODEX, SHAPE_READ, "view_image", "path", ""},
    {AGENT_CODEX, SHAPE_BOOKKEEPING,
     "update_plan request_user_input tool_search write_stdin list_agent_models spawn_agent "
     "send_input resume_agent wait_agent close_agent",
     "", ""},

    {AGENT_GEMINI, SHAPE_SHELL, "run_shell_command", "command", "dir_path directory"},
    {AGENT_GEMINI, SHAPE_READ, "read_file", "file_path absolute_path", ""},
    {AGENT_GEMINI, SHAPE_READ_MANY, "read_many_files", "include paths", ""},
    {AGENT_GEMINI, SHAPE_WRITE_WHOLE, "write_file", "file_path", ""},
    {AGENT_GEMINI, SHAPE_LOOSE_WRITE, "replace edit", "file_path", ""},
    {AGENT_GEMINI, SHAPE_LIST, "glob", "dir_path path", "pattern"},
    {AGENT_GEMINI, SHAPE_LIST, "list_directory", "dir_path path", ""},
    {AGENT_GEMINI, SHAPE_SEARCH, "grep_search search_file_content", "dir_path path",
     "include_pattern include"},
    {AGENT_GEMINI, SHAPE_URLS, "web_fetch", "prompt url", ""},
    {AGENT_GEMINI, SHAPE_BOOKKEEPING,
     "write_todos ask_user enter_plan_mode exit_plan_mode complete_task update_topic "
     "get_internal_docs tracker_create_task tracker_update_task tracker_get_task "
     "tracker_list_tasks tracker_add_dependency tracker_visualize",
     "", ""},

    {AGENT_AMP, SHAPE_SHELL, "Bash", "cmd command", "cwd"},
    {AGENT_AMP, SHAPE_READ, "Read", "path", ""},
    {AGENT_AMP, SHAPE_WRITE_WHOLE, "create_file", "path", ""},
    {AGENT_AMP, SHAPE_WRITE, "edit_file undo_edit format_file", "path", ""},
    {AGENT_AMP, SHAPE_LIST, "glob", "path", "filePattern"},
    {AGENT_AMP, SHAPE_LIST, "list_directory", "path", ""},
    {AGENT_AMP, SHAPE_SEARCH, "Grep", "path", "glob"},
    {AGENT_AMP, SHAPE_URL, "read_web_page", "url", ""},
    {AGENT_AMP, SHAPE_BOOKKEEPING, "todo_read todo_write mermaid Task", "", ""},
};

static const struct tool *find_tool(enum agent_kind agent, const char *name)
{
    for (const struct tool *tool = tools; tool < tools + COUNT(tools); tool++) {
        struct span rest = span_of(tool->names);
        for (struct span word; tool->agent == agent && span_next(&rest, ' ', &word);)
            if (span_equals(word, name))
                return tool;
    }
    return NULL;
}

/*
 * *out stays NULL if no field is set. With two, the agent might obey the one that was not judged.
 */
static int find_field(const json_t *input, const char *names, const json_t **out, struct error *err)
{
    struct span rest = span_of(names);
    for (struct span word; span_next(&rest, ' ', &word);) {
        CLEANUP(string_free) char *name = span_dup(word);
        const json_t *value = json_object_get(input, name);
        if (!value || json_is_null(value) || (json_is_string(value) && !json_string_length(value)))
            continue;
        if (*out)
            return error_set(err, ERR_USAGE, "the call may have only one of the fields: %s", names);
        *out = value;
    }
    return 0;
}

static int find_text(const json_t *input, const char *names, const char **out, struct error *err)
{
    const json_t *value = NULL;
    if (find_field(input, names, &value, err) < 0)
        return -1;
    *out = json_string_value(value);
    return !value || *out ? 0 : error_set(err, ERR_USAGE, "the call's %s must be text", names);
}

/* The text under a field's first name, or NULL. */
static const char *current_text(const json_t *input, const char *names)
{
    CLEANUP(string_free) char *name = xstrndup(names, strcspn(names, " "));
    const char *text = name[0] ? agent_text(input, name) : NULL;
    return text && text[0] ? text : NULL;
}

/* The tool follows links and its own rules to expand a glob, so only plain names are judged. */
static int add_files(const struct tool *tool, const json_t *input, struct needs *needs,
                     struct error *err)
{
    const json_t *paths = NULL;
    if (find_field(input, tool->subject, &paths, err) < 0)
        return -1;
    for (size_t i = 0; i == 0 || i < json_array_size(paths); i++) {
        const char *path = json_string_value(json_array_get(paths, i));
        if (!path || strpbrk(path, WILDCARDS))
            return error_set(err, ERR_USAGE,
                             "name each file to read, with no wildcard; or use the shell");
        if (needs_add_path(needs, NEED_SEARCH, span_of(path), err) < 0)
            return -1;
    }
    return 0;
}

/* Braces, brackets and backslashes can join two dots that stand apart, as in ".{.,}". */
static bool may_climb(const char *glob)
{
    size_t bare_dots = 0;
    for (const char *at = glob; (at = strchr(at, '.')); at++)
        bare_dots += (at == glob || strchr(GLOB_JOINTS, at[-1])) &&
                     (at[1] == '\0' || strchr(GLOB_JOINTS, at[1]));
    return bare_dots > 1 || strstr(glob, "..");
}

static bool may_start_at_root(const char *glob)
{
    bool has_empty_choice = strstr(glob, "{,") || strstr(glob, ",,") || strstr(glob, ",}");
    return strspn(glob, "/:") > 0 || strstr(glob, "{/") || strstr(glob, ",/") ||
           (glob[0] == '{' && has_empty_choice && strchr(glob, '/'));
}

static int check_glob(const char *glob, struct error *err)
{
    if (may_climb(glob) || may_start_at_root(glob))
        return error_set(err, ERR_USAGE, "the glob could leave its directory; name that instead");
    return 0;
}

/* A glob may lead out of its directory, so the part before its first wildcard is judged too. */
static int add_listing(const char *directory, const char *glob, struct needs *needs,
                       struct error *err)
{
    if (!glob)
        return needs_add_path(needs, NEED_READ, span_of(directory), err);
    size_t len = strcspn(glob, WILDCARDS);
    while (len > 0 && glob[len - 1] != '/')
        len--;
    if (check_glob(glob + len, err) < 0)
        return -1;
    CLEANUP(buf_done) struct buf start = {0};
    if (glob[0] != '/' && glob[0] != '~')
        buf_printf(&start, "%s/", directory);
    buf_add(&start, glob, len);
    return needs_add_path(needs, NEED_READ, buf_span(&start), err);
}

static int add_search(const char *directory, const char *glob, struct needs *needs,
                      struct error *err)
{
    if (glob && check_glob(glob, err) < 0)
        return -1;
    return needs_add_path(needs, NEED_SEARCH, span_of(directory), err);
}

/* A tool may obey a field under an older name or ignore it, so both outcomes are judged. */
static int add_walk(const struct tool *tool, const json_t *input, const char *directory,
                    const char *glob, struct needs *needs, struct error *err)
{
    int (*add)(const char *, const char *, struct needs *, struct error *) =
        tool->shape == SHAPE_LIST ? add_listing : add_search;
    needs->filter = current_text(input, tool->detail);
    if (directory && add(directory, glob, needs, err) < 0)
        return -1;
    return current_text(input, tool->subject) ? 0 : add(".", glob, needs, err);
}

static int add_subagent(const char *type, struct needs *needs, struct error *err)
{
    CLEANUP(string_free) char *actor = subagent_actor(type);
    return needs_add(needs, NEED_DELEGATE, span_of(actor), err);
}

static int add_subject(enum shape shape, const char *subject, struct needs *needs,
                       struct error *err)
{
    switch (shape) {
    case SHAPE_SHELL:
        return needs_add(needs, NEED_EXEC, span_of(subject), err);
    case SHAPE_READ:
        return needs_add_path(needs, NEED_READ, span_of(subject), err);
    case SHAPE_PATCH:
        return needs_add_patch(needs, subject, err);
    case SHAPE_URL:
        return needs_add_url(needs, subject, err);
    case SHAPE_URLS:
        return needs_add_urls(needs, subject, err);
    default:
        return needs_add_path(needs, NEED_WRITE, span_of(subject), err);
    }
}

int needs_of_call(enum agent_kind agent, const char *name, const json_t *input, struct needs *out,
                  struct error *err)
{
    const struct tool *tool = find_tool(agent, name);
    if (!tool)
        return needs_add(out, NEED_TOOL, span_of(name), err);
    out->decodes = agent == AGENT_GEMINI;
    if (tool->shape == SHAPE_READ_MANY)
        return add_files(tool, input, out, err);

    const char *subject = NULL;
    const char *detail = NULL;
    if (find_text(input, tool->subject, &subject, err) < 0 ||
        find_text(input, tool->detail, &detail, err) < 0)
        return -1;
    switch (tool->shape) {
    case SHAPE_BOOKKEEPING:
        return 0;
    case SHAPE_SUBAGENT:
        return add_subagent(subject, out, err);
    case SHAPE_LIST:
    case SHAPE_SEARCH:
        return add_walk(tool, input, subject, detail, out, err);
    default:
        out->directory = detail;
        out->guesses = tool->shape == SHAPE_LOOSE_WRITE;
        out->content = tool->shape == SHAPE_WRITE_WHOLE ? agent_text(input, "content") : NULL;
        if (!subject)
            return error_set(err, ERR_USAGE, "the call of %s lacks its %.*s", name,
                             (int)strcspn(tool->subject, " "), tool->subject);
        if (tool->shape == SHAPE_URLS && !current_text(input, tool->subject))
            return needs_add_url(out, subject, err);
        return add_subject(tool->shape, subject, out, err);
    }
}
