#include "policy/rules/request.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/pattern/host.h"
#include "policy/pattern/name.h"
#include "policy/pattern/pattern.h"
#include "policy/pattern/secret_route.h"
#include "policy/shell/line.h"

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

static int read_route(struct request *request, const char *resource, struct error *err)
{
    CLEANUP(secret_route_done) struct secret_route route = {0};
    if (secret_route_read_request(resource, &route, err) < 0 ||
        secret_route_check_below(resource, err) < 0)
        return -1;
    struct buf normal = {0};
    secret_route_spell(&route, &normal);
    request->resource = buf_take(&normal);
    return 0;
}

static int read_resource(struct request *request, const char *resource,
                         const struct anchors *anchors, struct error *err)
{
    enum syntax syntax = action_syntax(request->action);
    if (resource[0] == '\0')
        return error_set(err, ERR_USAGE, "the resource is empty");
    if (strlen(resource) > REQUEST_MAX_BYTES)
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
    if (syntax == SYNTAX_ROUTE)
        return read_route(request, resource, err);
    request->resource = xstrdup(resource);
    return check_name(request->action, resource, err);
}

int request_make(enum action action, const char *resource, const struct anchors *anchors,
                 struct request *out, struct error *err)
{
    if (action == ACTION_EXEC) {
        struct site site = {.anchors = anchors ? *anchors : (struct anchors){0}};
        return request_from_line(resource, &site, out, err);
    }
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

/* A sandbox has private places and a baseline that no right names, and it sees the real path. */
static bool is_left_to_sandbox(const struct request *redirect)
{
    static const char *const private_places[] = {"/tmp", "/dev", "/proc"};
    const char *relative = redirect->paths[PATH_RELATIVE];
    const char *absolute = redirect->paths[PATH_ABSOLUTE];
    if (relative)
        return path_below(".git", relative);
    if (!absolute || redirect->paths[PATH_HOME] || redirect->action != ACTION_WRITE)
        return true;
    for (size_t i = 0; i < COUNT(private_places); i++)
        if (path_below(private_places[i], absolute))
            return true;
    return false;
}

/* To bash, "/dev/tcp/HOST/PORT" is a connection. */
static bool read_connection(const char *path, struct request *out)
{
    const char *host = path + strlen("/dev/tcp/");
    const char *port = path_name(path);
    if (port <= host)
        return false;
    struct error malformed;
    CLEANUP(string_free) char *address = xasprintf("%.*s:%s", (int)(port - host - 1), host, port);
    return request_make(ACTION_NET, address, NULL, out, &malformed) == 0;
}

static void add_redirect(struct request *request, const struct line_file *file,
                         const struct site *site)
{
    struct request part = {.action = file->writes ? ACTION_WRITE : ACTION_READ};
    bool connects =
        text_starts_with(file->path, "/dev/tcp/") || text_starts_with(file->path, "/dev/udp/");
    if (file->known && !connects) {
        spell_path(&part, file->path, &site->anchors);
    } else if (!file->known || !read_connection(file->path, &part)) {
        part.resource = xstrdup(file->path);
        part.unplaced = true;
    }
    /* A sandbox's devices need no allow, and no guard would hold them to a deny. */
    const char *absolute = part.paths[PATH_ABSOLUTE];
    part.implied = site->sandboxed && is_left_to_sandbox(&part);
    if (part.implied && !(absolute && path_below("/dev", absolute)))
        request_done(&part);
    else
        *APPEND(request->parts, request->part_count) = part;
}

/* Takes `shown`, and the line's commands. */
static struct request request_of(char *shown, struct line *line, const struct site *site)
{
    struct request request = {.action = ACTION_EXEC};
    request.resource = shown;
    for (size_t i = 0; i < line->command_count; i++) {
        struct line_command *found = &line->commands[i];
        *APPEND(request.parts, request.part_count) = (struct request){.action = ACTION_EXEC,
                                                                      .resource = found->shown,
                                                                      .command = found->command,
                                                                      .implied = found->implied};
        *found = (struct line_command){0};
    }
    for (size_t i = 0; i < line->file_count; i++)
        add_redirect(&request, &line->files[i], site);
    return request;
}

static struct line_start start_of(const struct site *site)
{
    return (struct line_start){site->directory, site->anchors.home,
                               site->sandboxed && !site->unconfined};
}

static int check_command(bool empty, size_t len, struct error *err)
{
    if (empty)
        return error_set(err, ERR_USAGE, "the command is empty");
    if (len > COMMAND_MAX_BYTES)
        return error_set(err, ERR_TOO_LARGE,
                         "the command line exceeds %d KiB; put it in a script and run that",
                         COMMAND_MAX_BYTES >> 10);
    return 0;
}

int request_from_line(const char *line, const struct site *site, struct request *out,
                      struct error *err)
{
    if (check_command(span_trim(span_of(line)).len == 0, strlen(line), err) < 0)
        return -1;
    CLEANUP(line_done) struct line found = {0};
    const struct line_start start = start_of(site);
    line_from_text(line, &start, &found);
    *out = request_of(xstrdup(line), &found, site);
    return 0;
}

int request_from_argv(const struct strings *argv, const struct site *site, struct request *out,
                      struct error *err)
{
    size_t len = 0;
    for (size_t i = 0; i < argv->count; i++)
        len += strlen(argv->items[i]) + (i > 0);
    if (check_command(argv->count == 0 || argv->items[0][0] == '\0', len, err) < 0)
        return -1;
    struct buf shown = {0};
    for (size_t i = 0; i < argv->count; i++) {
        buf_add_text(&shown, i > 0 ? " " : "");
        text_shell_quote(&shown, argv->items[i]);
    }
    CLEANUP(line_done) struct line found = {0};
    const struct line_start start = start_of(site);
    line_from_argv(argv, &start, &found);
    *out = request_of(buf_take(&shown), &found, site);
    return 0;
}

void request_done(struct request *request)
{
    free(request->application);
    free(request->resource);
    for (size_t i = 0; i < PATH_SPACES; i++)
        free(request->paths[i]);
    for (size_t i = 0; i < request->part_count; i++)
        request_done(&request->parts[i]);
    free(request->parts);
    command_done(&request->command);
    *request = (struct request){0};
}
