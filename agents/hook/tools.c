#include "agents/hook/tools.h"

#include <string.h>

#include "agents/agent.h"
#include "agents/hook/unknown.h"
#include "base/alloc.h"
#include "base/text.h"
#include "policy/pattern/name.h"

#define WILDCARDS "*?[]{}()!\\"
#define SUBAGENT_ID_DIGITS 16
#define GLOB_JOINTS "/{,}[]\\"

const char *agent_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

char *tools_subagent_actor(const struct agent *agent, const char *type)
{
    char *actor = xasprintf("%s-%.100s", agent->name, type && type[0] ? type : "general-purpose");
    for (char *at = actor; *at; at++)
        if (!strchr(NAME_ALNUM "_.-:", *at))
            *at = '_';
    return actor;
}

static const struct tool *find_tool(const struct agent *agent, const char *name)
{
    const struct tool *tool = agent->hook->tools;
    while (tool->names && !span_has_word(span_of(tool->names), name))
        tool++;
    return tool->names ? tool : NULL;
}

bool tools_is_judged_by_name(const struct agent *agent, const char *name)
{
    const struct tool *tool = find_tool(agent, name);
    return !tool || tool->shape == SHAPE_MESSAGE || tool->shape == SHAPE_SKILL ||
           tool->shape == SHAPE_NAMED;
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
    if (tool->shape == SHAPE_SEARCH && (!glob || needs->filter))
        needs->filter_field = (struct span){tool->detail, strcspn(tool->detail, " ")};
    if (directory && add(directory, glob, needs, err) < 0)
        return -1;
    return current_text(input, tool->subject) ? 0 : add(".", glob, needs, err);
}

static int add_subagent(const struct agent *agent, const struct tool *tool, const json_t *input,
                        const char *type, struct needs *needs, struct error *err)
{
    if (strcmp(json_peek_text(input, "isolation"), "remote") == 0)
        return error_set(err, ERR_DENIED,
                         "refused: Writ cannot judge a sub-agent on another machine");
    needs->starts_agent = true;
    if (span_has_word(span_of(tool->detail), "*") ||
        (type && span_has_word(span_of(tool->detail), type)))
        return 0;
    CLEANUP(string_free) char *actor = tools_subagent_actor(agent, type);
    return needs_add(needs, NEED_DELEGATE, span_of(actor), err);
}

/* Any other name may be that of another session, which has other rights or no hook at all. */
static bool is_in_this_session(const char *recipient)
{
    return strcmp(recipient, "main") == 0 ||
           (recipient[0] == 'a' && strlen(recipient + 1) == SUBAGENT_ID_DIGITS &&
            strspn(recipient + 1, "0123456789abcdef") == SUBAGENT_ID_DIGITS);
}

static int add_named(const struct tool *tool, const char *name, const char *subject,
                     struct needs *needs, struct error *err)
{
    if (tool->shape == SHAPE_MESSAGE && subject && is_in_this_session(subject))
        return 0;
    if (needs_add(needs, NEED_TOOL, span_of(name), err) < 0)
        return -1;
    if (tool->shape == SHAPE_SKILL)
        needs->skill = subject ? subject : "";
    return tool->shape == SHAPE_NAMED && subject
               ? needs_add_path(needs, NEED_READ, span_of(subject), err)
               : 0;
}

static int add_subject(enum tool_shape shape, const char *subject, struct needs *needs,
                       struct error *err)
{
    switch (shape) {
    case SHAPE_SHELL:
    case SHAPE_BACKGROUND_SHELL:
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

int tools_read_call(const struct agent *agent, const char *name, const json_t *input,
                    struct needs *out, struct error *err)
{
    const struct tool *tool = find_tool(agent, name);
    if (!tool)
        return unknown_add_needs(name, input, agent->hook->rewriting != REWRITING_NEVER, out, err);
    out->decodes = agent->hook->decodes;
    if (tool->shape == SHAPE_READ_MANY)
        return add_files(tool, input, out, err);

    const char *subject = NULL;
    const char *detail = NULL;
    if (find_text(input, tool->subject, &subject, err) < 0 ||
        (tool->shape != SHAPE_SUBAGENT && find_text(input, tool->detail, &detail, err) < 0))
        return -1;
    switch (tool->shape) {
    case SHAPE_BOOKKEEPING:
        return 0;
    case SHAPE_SUBAGENT:
        return add_subagent(agent, tool, input, subject, out, err);
    case SHAPE_MESSAGE:
    case SHAPE_SKILL:
    case SHAPE_NAMED:
        out->prompt = detail;
        return add_named(tool, name, subject, out, err);
    case SHAPE_LIST:
    case SHAPE_SEARCH:
        return add_walk(tool, input, subject, detail, out, err);
    default:
        out->directory = detail;
        out->is_shell = tool->shape == SHAPE_SHELL || tool->shape == SHAPE_BACKGROUND_SHELL;
        out->in_background = tool->shape == SHAPE_BACKGROUND_SHELL ||
                             json_is_true(json_object_get(input, "run_in_background"));
        out->old_text = agent_text(input, "old_string");
        out->new_text = agent_text(input, "new_string");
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
