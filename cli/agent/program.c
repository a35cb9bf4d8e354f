#include "cli/agent/program.h"

#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/home.h"
#include "base/path.h"
#include "base/text.h"
#include "executor/paths/installations.h"
#include "executor/paths/toolchains.h"
#include "policy/pattern/glob.h"

#define FOR_NODE "#!/usr/bin/env node"

/* In the home. Scripts and services often have none of these in their PATH. */
static const char *const places[] = {
    ".local/bin",
    ".npm-global/bin",
    ".bun/bin",
    ".local/share/pnpm",
    ".nvm/versions/node/*/bin",
    ".local/share/fnm/node-versions/*/installation/bin",
    ".local/share/mise/installs/node/*/bin",
    ".asdf/installs/nodejs/*/bin",
};

/* The program in the highest version of the place that has one, or NULL. */
static char *look_in(const char *home, const char *place, const char *name)
{
    CLEANUP(string_free) char *top = glob_escape_fully(home);
    CLEANUP(string_free) char *pattern = xconcat(top, "/", place, "/", name);
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    const char *best = NULL;
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (installations_is_program(found.gl_pathv[i]) &&
            (!best || strverscmp(found.gl_pathv[i], best) > 0))
            best = found.gl_pathv[i];
    char *program = xstrdup_optional(best);
    globfree(&found);
    return program;
}

static char *look_in_path(const char *name)
{
    CLEANUP(strings_done) struct strings entries = {0};
    toolchains_search_path(&entries);
    for (size_t i = 0; i < entries.count; i++) {
        CLEANUP(string_free) char *path = path_join(entries.items[i], name);
        if (installations_is_program(path))
            return TAKE(path);
    }
    return NULL;
}

/* `own_place` may be NULL. */
static char *look_everywhere(const char *home, const char *own_place, const char *name)
{
    char *program = look_in_path(name);
    if (program)
        return program;
    program = own_place ? look_in(home, own_place, name) : NULL;
    for (size_t i = 0; !program && i < COUNT(places); i++)
        program = look_in(home, places[i], name);
    if (program) {
        CLEANUP(string_free) char *directory = path_parent(program);
        const char *path = setting_of("PATH");
        CLEANUP(string_free) char *longer = xconcat(path ? path : "/usr/bin:/bin", ":", directory);
        setenv("PATH", longer, true);
    }
    return program;
}

static bool is_for_node(const char *program)
{
    char start[sizeof(FOR_NODE)] = "";
    CLEANUP(fd_close) int file = open(program, O_RDONLY | O_CLOEXEC);
    return file >= 0 && read(file, start, sizeof(start) - 1) > 0 && strcmp(start, FOR_NODE) == 0;
}

int program_find(const struct agent *agent, struct strings *out, struct error *err)
{
    CLEANUP(string_free) char *home = NULL;
    if (home_of_user(&home, err) < 0)
        return -1;
    CLEANUP(string_free)
    char *program = look_everywhere(home, agent->launch->own_place, agent->name);
    if (!program)
        return error_set(err, ERR_NOT_FOUND,
                         "%s is not installed: there is no `%s` in PATH or where installers put "
                         "it\n  to install it: npm install -g %s",
                         agent->title, agent->name, agent->launch->package);

    /* The Node that it was installed with, since a project's own may be too old for it. */
    if (is_for_node(program)) {
        CLEANUP(string_free) char *directory = path_parent(program);
        CLEANUP(string_free) char *beside = path_join(directory, "node");
        CLEANUP(string_free) char *any = look_everywhere(home, NULL, "node");
        if (!any)
            return error_set(err, ERR_NOT_FOUND, "%s needs Node.js, and there is no `node` in PATH",
                             program);
        if (installations_is_program(beside) && strcmp(beside, any) != 0)
            strings_add(out, beside);
    }
    strings_add(out, program);
    return 0;
}
