#include "policy/pattern/match.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "policy/pattern/glob.h"
#include "policy/pattern/host.h"
#include "policy/pattern/secret_match.h"

enum path_space match_space(const char *pattern)
{
    return pattern[0] == '/' ? PATH_ABSOLUTE : pattern[0] == '~' ? PATH_HOME : PATH_RELATIVE;
}

const char *match_unanchored(const char *path, enum path_space space)
{
    path += space == PATH_HOME;
    return path + (path[0] == '/');
}

bool match_floats(const char *pattern)
{
    return pattern[0] == '/' && pattern[1] == '*' && pattern[2] == '*';
}

static bool match_path(const char *pattern, const struct request *request)
{
    enum path_space own = match_space(pattern);
    struct span body = span_of(match_unanchored(pattern, own));
    bool floats = match_floats(pattern);
    for (enum path_space space = 0; space < PATH_SPACES; space++) {
        const char *path = request->paths[space];
        if (path && (space == own || floats) &&
            glob_path_matches(body, span_of(match_unanchored(path, space))))
            return true;
    }
    return false;
}

static bool match_command(const char *pattern, const struct request *request)
{
    for (size_t i = 0; i < request->part_count; i++) {
        const struct request *part = &request->parts[i];
        if (part->action == ACTION_EXEC && !part->implied && !match_command(pattern, part))
            return false;
    }
    return request->part_count > 0 || command_matches(&request->command, pattern);
}

bool match_request(const char *pattern, const struct request *request)
{
    switch (action_syntax(request->action)) {
    case SYNTAX_PATH:
        return match_path(pattern, request);
    case SYNTAX_COMMAND:
        return match_command(pattern, request);
    case SYNTAX_HOST:
        return host_matches(pattern, request->resource);
    case SYNTAX_ROUTE:
        return secret_surely_matches(pattern, request->resource);
    default:
        return glob_text_matches(span_of(pattern), span_of(request->resource));
    }
}

struct span match_head(const char *pattern)
{
    /* The separator before a wildcard may match nothing, as in "git *". */
    size_t len = strcspn(pattern, "*?\\");
    len -= len > 0 && strchr("/ ", pattern[len - 1]);
    return (struct span){pattern, len};
}

const char *match_everything(enum action action)
{
    return action_syntax(action) == SYNTAX_PATH ? "/**" : "*";
}

/* A pattern that is read from text loses the spaces at its ends. */
static char *keep_outer_spaces(char *pattern)
{
    if (pattern && pattern[0] == ' ')
        pattern[0] = '?';
    if (pattern && text_ends_with(pattern, " "))
        pattern[strlen(pattern) - 1] = '?';
    return pattern;
}

static char *path_pattern_for(const struct request *request)
{
    const char *relative = request->paths[PATH_RELATIVE];
    if (relative)
        return relative[0] ? glob_escape(relative) : xstrdup("**");
    if (request->paths[PATH_HOME]) {
        CLEANUP(string_free) char *rest = glob_escape(request->paths[PATH_HOME] + 1);
        return xasprintf("~%s", rest);
    }
    return request->paths[PATH_ABSOLUTE] ? glob_escape(request->paths[PATH_ABSOLUTE]) : NULL;
}

char *match_pattern_for(const struct request *request)
{
    if (action_syntax(request->action) == SYNTAX_PATH)
        return keep_outer_spaces(path_pattern_for(request));
    if (request->action == ACTION_SECRET)
        return secret_pattern_for(request->resource);
    if (request->command.doubt || request->action == ACTION_FORCE)
        return xstrdup("*");
    const struct strings *spellings = &request->command.spellings;
    if (request->action == ACTION_EXEC && spellings->count == 0)
        return request->part_count == 1 ? match_pattern_for(request->parts) : NULL;
    char *pattern = glob_escape(spellings->count > 0 ? spellings->items[0] : request->resource);
    for (char *byte = pattern; *byte; byte++)
        if ((unsigned char)*byte < ' ')
            *byte = '*';
    return pattern;
}
