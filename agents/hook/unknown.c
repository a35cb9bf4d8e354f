#include "agents/hook/unknown.h"

#include <ctype.h>

#include "base/alloc.h"
#include "base/text.h"

#define MCP_PREFIX "mcp__"
#define OWN_SERVER MCP_PREFIX "writ__" /* it judges and sandboxes what it runs */

struct reading {
    const char *tool;
    enum need_kind path_kind;
    bool refuses_commands;
    struct needs *needs;
};

/* "filePath" and "file_path" are both "file" and "path". */
static void split_words(const char *name, struct strings *out)
{
    CLEANUP(buf_done) struct buf word = {0};
    for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
        if (isalpha(*at))
            buf_add_char(&word, (char)tolower(*at));
        if (word.len && (!isalpha(at[1]) || (islower(*at) && isupper(at[1]))))
            strings_adopt(out, buf_take(&word));
    }
}

static bool has_any(const struct strings *words, const char *const wanted[])
{
    while (*wanted && !strings_contain(words, *wanted))
        wanted++;
    return *wanted;
}

static bool ends_in(const char *key, const char *const wanted[])
{
    CLEANUP(strings_done) struct strings words = {0};
    split_words(key, &words);
    return words.count && has_any(&(struct strings){words.items + words.count - 1, 1}, wanted);
}

static enum need_kind kind_of_paths(const char *tool)
{
    const char *server_end =
        text_starts_with(tool, MCP_PREFIX) ? strstr(tool + strlen(MCP_PREFIX), "__") : NULL;
    CLEANUP(strings_done) struct strings words = {0};
    split_words(server_end ? server_end : tool, &words);
    if (has_any(&words, LIST("write", "edit", "replace", "create", "delete", "remove", "update",
                             "move", "set", "save")))
        return NEED_WRITE;
    if (has_any(&words, LIST("search", "grep", "find")))
        return NEED_SEARCH;
    return has_any(&words, LIST("read", "get", "list", "view", "show", "status", "diff", "log",
                                "info", "tree"))
               ? NEED_READ
               : NEED_WRITE;
}

static int add_command(const struct reading *reading, const json_t *value, struct error *err)
{
    if (reading->refuses_commands)
        return error_set(err, ERR_DENIED,
                         "refused: Writ does not know the tool %.100s, so it cannot put that "
                         "command in a sandbox\n  use the shell",
                         reading->tool);
    CLEANUP(buf_done) struct buf line = {0};
    buf_add_text(&line, json_is_string(value) ? json_string_value(value) : "");
    for (size_t i = 0; i < json_array_size(value); i++) {
        const char *word = json_string_value(json_array_get(value, i));
        buf_add_text(&line, i ? " " : "");
        text_shell_quote(&line, word ? word : "");
    }
    return needs_add(reading->needs, NEED_EXEC, buf_span(&line), err);
}

static int add_text(const struct reading *reading, const char *key, const char *text,
                    struct error *err)
{
    if (span_starts_with(span_trim(span_of(text)), "*** Begin Patch"))
        return needs_add_patch(reading->needs, text, err);
    bool is_named = ends_in(key, LIST("path", "paths", "filepath", "pathname", "file", "files",
                                      "filename", "dir", "directory", "folder", "cwd", "workdir",
                                      "src", "source", "dest", "destination"));
    bool is_spelled = (text[0] == '/' && text[1]) || text_starts_with(text, "~/") ||
                      text_starts_with(text, "./") || text_starts_with(text, "../") ||
                      text_starts_with(text, "file:/");
    bool is_url = strstr(text, "://") && text_starts_with(text, "http");
    if (!text[0] || is_url || strchr(text, '\n') || strlen(text) > NEEDS_PATH_MAX_BYTES ||
        !(is_named || (is_spelled && !strchr(text, ' '))))
        return 0;
    return needs_add_path(reading->needs, reading->path_kind, span_of(text), err);
}

/* The parser has bounded the depth. */
static int add_value(const struct reading *reading, const char *key, const json_t *value,
                     struct error *err)
{
    bool is_words = json_is_string(json_array_get(value, 0));
    if (((json_string_length(value) || is_words) &&
         ends_in(key, LIST("command", "cmd", "cmdline", "commandline", "argv"))) ||
        (json_string_length(value) &&
         (ends_in(key, LIST("commands")) || strcmp(key, "command_line") == 0 ||
          (reading->refuses_commands && ends_in(key, LIST("script", "shell"))))))
        return add_command(reading, value, err);
    if (json_is_string(value))
        return add_text(reading, key, json_string_value(value), err);

    for (size_t i = 0; i < json_array_size(value); i++)
        if (add_value(reading, key, json_array_get(value, i), err) < 0)
            return -1;
    const char *inner = NULL;
    json_t *member = NULL;
    json_object_foreach ((json_t *)value, inner, member)
        if (add_value(reading, inner, member, err) < 0)
            return -1;
    return 0;
}

int unknown_add_needs(const char *name, const json_t *input, bool sandboxes, struct needs *needs,
                      struct error *err)
{
    bool is_mcp = text_starts_with(name, MCP_PREFIX);
    struct reading reading = {name, kind_of_paths(name), sandboxes && !is_mcp, needs};
    needs->is_unknown = !is_mcp;
    needs->may_name_no_file = true;
    if (needs_add(needs, NEED_TOOL, span_of(name), err) < 0)
        return -1;
    return text_starts_with(name, OWN_SERVER) ? 0 : add_value(&reading, "", input, err);
}
