#include "policy/request.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/host.h"
#include "policy/name.h"
#include "policy/pattern.h"

/* The normal form of a relative path, or NULL if it climbs out. The top is "". */
static char *inside(const char *relative)
{
    CLEANUP(string_free) char *normal = path_normalize(relative);
    if (strcmp(normal, "..") == 0 || text_starts_with(normal, "../"))
        return NULL;
    return strcmp(normal, ".") == 0 ? xstrdup("") : TAKE(normal);
}

static void spell_absolute(struct request *request, const char *directory, const char *path,
                           const struct anchors *anchors)
{
    CLEANUP(string_free) char *joined = path_join(directory, path);
    char *absolute = request->paths[PATH_ABSOLUTE] = path_normalize(joined);
    const char *below_home = anchors->home ? path_below(anchors->home, absolute) : NULL;
    if (below_home)
        request->paths[PATH_HOME] = path_join("~", below_home);
    if (anchors->root)
        request->paths[PATH_RELATIVE] = xstrdup_optional(path_below(anchors->root, absolute));
}

static void spell_path(struct request *request, const char *path, const struct anchors *anchors)
{
    bool from_home = request->action != ACTION_COMMIT && path[0] == '~' && strchr("/", path[1]);
    const char *directory = from_home ? anchors->home : path[0] == '/' ? "/" : anchors->root;
    const char *rest = path + from_home;
    rest += strspn(rest, "/");

    if (directory) {
        spell_absolute(request, directory, rest, anchors);
    } else if (from_home) {
        CLEANUP(string_free) char *below_home = inside(rest);
        request->paths[PATH_HOME] = below_home ? path_join("~", below_home) : NULL;
    } else {
        request->paths[PATH_RELATIVE] = inside(rest);
    }
    /* A commit holds the same paths wherever its worktree lies. */
    if (request->action == ACTION_COMMIT) {
        string_free(&request->paths[PATH_HOME]);
        string_free(&request->paths[PATH_ABSOLUTE]);
    }
    request->resource = from_home ? xstrdup(path) : path_normalize(path);
}

static int check_name(enum action action, const char *name, struct error *err)
{
    switch (action) {
    case ACTION_WORKTREE:
        return name_check_worktree(name, err);
    case ACTION_TEAM:
        return name_check_team(name, err);
    case ACTION_DELEGATE:
        return name_check_actor(name, err);
    case ACTION_LISTEN:
        return host_check_port(span_of(name), err);
    default:
        return pattern_check_choice(action, name, true, err);
    }
}

static int read_resource(struct request *request, const char *resource,
                         const struct anchors *anchors, struct error *err)
{
    enum syntax syntax = action_syntax(request->action);
    if (resource[0] == '\0')
        return error_set(err, ERR_USAGE, "the resource is empty");
    if (syntax != SYNTAX_COMMAND && strlen(resource) > REQUEST_MAX_BYTES)
        return error_set(err, ERR_TOO_LARGE, "the resource exceeds %d bytes", REQUEST_MAX_BYTES);

    if (syntax == SYNTAX_PATH) {
        spell_path(request, resource, anchors ? anchors : &(struct anchors){0});
        return 0;
    }
    if (syntax == SYNTAX_HOST) {
        struct buf host = {0};
        int result = host_normalize(span_of(resource), &host, err);
        request->resource = buf_take(&host);
        return result;
    }
    request->resource = xstrdup(resource);
    if (syntax == SYNTAX_COMMAND)
        return command_from_line(resource, &request->command, err);
    return check_name(request->action, resource, err);
}

int request_make(enum action action, const char *resource, const struct anchors *anchors,
                 struct request *out, struct error *err)
{
    struct request request = {.action = action};
    if (read_resource(&request, resource, anchors, err) < 0) {
        request_done(&request);
        return -1;
    }
    *out = request;
    return 0;
}

int request_parse(const char *action, const char *resource, const struct anchors *anchors,
                  struct request *out, struct error *err)
{
    enum action parsed;
    if (action_parse(action, &parsed, err) < 0 ||
        request_make(parsed, resource, anchors, out, err) < 0)
        return -1;
    if (parsed == ACTION_APPLICATION)
        out->application = xstrdup(action);
    return 0;
}

int request_from_argv(const struct strings *argv, struct request *out, struct error *err)
{
    struct command command = {0};
    if (command_from_argv(argv, &command, err) < 0)
        return -1;
    struct buf line = {0};
    for (size_t i = 0; i < argv->count; i++) {
        buf_add_text(&line, i > 0 ? " " : "");
        text_shell_quote(&line, argv->items[i]);
    }
    *out = (struct request){.action = ACTION_EXEC, .resource = buf_take(&line), .command = command};
    return 0;
}

void request_done(struct request *request)
{
    free(request->application);
    free(request->resource);
    for (size_t i = 0; i < PATH_SPACES; i++)
        free(request->paths[i]);
    command_done(&request->command);
    *request = (struct request){0};
}
