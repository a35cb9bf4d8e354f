#include "executor/paths/installations.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "executor/manifest/manifest.h"
#include "executor/manifest/tool_configs.h"
#include "executor/paths/links.h"
#include "git/repo/checkout.h"
#include "policy/pattern/glob.h"

/* Each becomes a mount. What is left out is reported like any hidden program. */
#define MAX_PATHS 256
#define MAX_NESTING 2

static const char *const prefix_parts[] = {"bin",     "sbin",    "lib",   "lib64",
                                           "libexec", "include", "share", NULL};

/* A directory is an installation if it has both marks of one of these. */
static const struct kind {
    const char *marks[2];
    const char *const *parts; /* NULL for all of it */
    bool is_clone;            /* it is installed by `git clone`, so a .git makes it no project */
} kinds[] = {
    {{"conda-meta"}, NULL, false},
    /* People make these in a folder that has their work too. */
    {{"pyvenv.cfg"}, LIST("bin", "lib", "lib64", "include", "share", "pyvenv.cfg"), false},
    {{"pkg/tool", "bin/go"}, NULL, true},
    {{"release", "bin/java"}, NULL, false},
    {{"boot", "bin/mvn"}, NULL, false},
    {{"init.d", "bin/gradle"}, NULL, false},
    {{"lib/node_modules", "bin/node"}, NULL, false},
    {{"bin/yarn.js"}, LIST("bin", "lib", "package.json"), false},
    {{"global", "pnpm"}, LIST("pnpm", "pnpx", "global", "nodejs", ".tools"), false},
    {{"host/fxr", "dotnet"}, NULL, false},
    {{"lib/std/std.zig"}, NULL, false},
    {{"Cellar", "bin/brew"}, LIST("bin", "sbin", "lib", "include", "share", "opt", "Cellar"), true},
    {{"shims", "versions"}, NULL, true},
    {{"shims", "installs"}, NULL, true},
    {{"nvm.sh"}, NULL, true},
};

static const char *const repository_signs[] = {".git", ".hg", ".jj", NULL};
static const char *const project_signs[] = {
    "package.json", "pyproject.toml", "setup.py",       "Gemfile",  "go.mod",
    "Cargo.toml",   "pom.xml",        "CMakeLists.txt", "Makefile", "composer.json",
    ".profile",     ".bashrc",        ".ssh",           NULL};

static bool has_any(const char *directory, const char *const names[])
{
    while (*names && !checkout_has(directory, *names))
        names++;
    return *names != NULL;
}

bool installations_is_runs(const struct path_bounds *bounds, const char *path)
{
    return path_below(bounds->root, path) || path_below(bounds->repo, path) ||
           path_below(bounds->siblings, path) || path_below(bounds->writ_home, path) ||
           path_below_any(bounds->foreign, path);
}

bool installations_is_distributed(const char *path)
{
    return manifest_is_system(path) && !path_below("/usr/local", path);
}

bool installations_is_too_broad(const struct path_bounds *bounds, const char *directory)
{
    static const char *const shared[] = {"tmp",    ".local",  ".local/share", ".local/state",
                                         ".cache", ".config", "opt"};
    for (size_t i = 0; i < COUNT(shared); i++) {
        CLEANUP(string_free) char *ending = xconcat("/", shared[i]);
        if (text_ends_with(directory, ending))
            return true;
    }
    return path_below(directory, bounds->home) || path_below(directory, bounds->repo) ||
           path_below(directory, bounds->writ_home);
}

/* Somebody's work or home, or a part of a repository. */
static bool is_project(const struct path_bounds *bounds, const char *directory)
{
    CLEANUP(string_free) char *above = xstrdup(directory);
    /* Many keep their home's dotfiles in a repository. */
    for (; above[0] && strcmp(above, bounds->home) != 0; *strrchr(above, '/') = '\0')
        if (has_any(above, repository_signs))
            return true;
    return has_any(directory, project_signs);
}

bool installations_has(const struct installations *search, const char *path)
{
    return manifest_is_system(path) || path_below_any(&search->found->paths, path);
}

void installations_add_path(const struct installations *search, const char *path)
{
    if (!installations_has(search, path) && search->found->paths.count < MAX_PATHS)
        strings_add(&search->found->paths, path);
}

static void add_parts(const struct installations *search, const char *top, const char *const *parts)
{
    for (; *parts; parts++) {
        CLEANUP(string_free) char *path = path_join(top, *parts);
        if (checkout_has(top, *parts))
            installations_add_path(search, path);
    }
    CLEANUP(string_free) char *settings = path_join(top, "pip.conf");
    if (access(settings, R_OK) == 0 && !tool_configs_holds_credential(settings))
        installations_add_path(search, settings);
    if (!strings_contain(&search->found->tops, top))
        strings_add(&search->found->tops, top);
}

/* Conda and version managers have installations inside, each with settings of its own. */
static void add_tops(struct strings *tops, const char *top, unsigned depth)
{
    strings_add(tops, top);
    for (const char *const *name = LIST("envs", "versions"); *name && depth < MAX_NESTING; name++) {
        struct error none;
        CLEANUP(string_free) char *folder = path_join(top, *name);
        CLEANUP(strings_done) struct strings names = {0};
        if (access(folder, F_OK) < 0 || directory_list(folder, &names, &none) < 0)
            continue;
        for (size_t i = 0; i < names.count; i++) {
            CLEANUP(string_free) char *inner = path_join(folder, names.items[i]);
            if (!strings_contain(tops, inner))
                add_tops(tops, inner, depth + 1);
        }
    }
}

static void add_whole(const struct installations *search, const char *top)
{
    installations_add_path(search, top);
    if (!strings_contain(&search->found->tops, top))
        add_tops(&search->found->tops, top, 0);
}

static bool add_marked(const struct installations *search, const char *top)
{
    if (strings_contain(&search->found->tops, top))
        return true;
    for (const struct kind *kind = kinds; kind < kinds + COUNT(kinds); kind++) {
        if (!checkout_has(top, kind->marks[0]) ||
            (kind->marks[1] && !checkout_has(top, kind->marks[1])))
            continue;
        if (kind->parts)
            add_parts(search, top, kind->parts);
        else if (!kind->is_clone && (has_any(top, repository_signs) || has_any(top, project_signs)))
            add_parts(search, top, prefix_parts);
        else
            add_whole(search, top);
        return true;
    }
    return false;
}

static bool is_for_programs(const char *directory)
{
    const char *name = path_name(directory);
    return strcmp(name, "bin") == 0 || strcmp(name, "sbin") == 0 || strcmp(name, "shims") == 0 ||
           strcmp(name, "condabin") == 0;
}

/* Every package in these is public, and needs others beside it. */
static bool add_store(const struct installations *search, const char *path)
{
    for (const char *const *store = LIST("/nix/store", "/gnu/store"); *store; store++) {
        if (path_below(*store, path)) {
            installations_add_path(search, *store);
            return true;
        }
    }
    return false;
}

bool installations_add_around(const struct installations *search, const char *directory)
{
    if (manifest_is_system(directory))
        return false;
    if (add_store(search, directory))
        return true;
    bool is_inner = is_for_programs(directory);
    CLEANUP(string_free) char *top = is_inner ? path_parent(directory) : xstrdup(directory);
    if (installations_is_too_broad(search->bounds, top))
        return false;
    if (add_marked(search, top))
        return true;

    bool is_package = path_below("/opt", top) != NULL;
    bool is_prefix = is_inner && has_any(top, LIST("lib", "lib64", "libexec"));
    if ((!is_package && !is_prefix) || is_project(search->bounds, top))
        return false;
    if (is_package)
        add_whole(search, top);
    else
        add_parts(search, top, prefix_parts);
    return false;
}

void installations_add_named(const struct installations *search, const char *directory)
{
    if (!manifest_is_system(directory) && !add_store(search, directory) &&
        !installations_is_too_broad(search->bounds, directory) && !add_marked(search, directory) &&
        !is_project(search->bounds, directory))
        add_whole(search, directory);
}

bool installations_is_program(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

/* The directory in a node_modules that the program belongs to, or NULL. */
static char *package_of(const char *program)
{
    const char *name = NULL;
    for (const char *at = program; (at = strstr(at, "/node_modules/")); at++)
        name = at + strlen("/node_modules/");
    const char *end = name && name[0] != '.' ? strchr(name, '/') : NULL;
    if (end && name[0] == '@')
        end = strchr(end + 1, '/');
    return end ? xstrndup(program, (size_t)(end - program)) : NULL;
}

/* A package that was installed globally needs the packages beside it. */
static void add_packages(const struct installations *search, const char *program)
{
    const char *mark = strstr(program, "/node_modules/");
    CLEANUP(string_free) char *top = mark ? xstrndup(program, (size_t)(mark - program)) : NULL;
    if (!top || !glob_path_matches(span_of("**/global"), span_of(top + (top[0] == '/'))))
        return;
    CLEANUP(string_free) char *packages = path_join(top, "node_modules");
    installations_add_path(search, packages);
}

/* Many keep their machine code in a second package, such as NAME-linux-x64. */
static void add_binaries(const struct installations *search, const char *package)
{
    for (const char *const *ending = LIST("-linux-x64", "-linux-arm64"); *ending; ending++) {
        CLEANUP(string_free) char *path = xconcat(package, *ending);
        if (access(path, F_OK) == 0)
            installations_add_path(search, path);
    }
}

void installations_add_program(const struct installations *search, const char *program)
{
    if (installations_has(search, program))
        return;
    CLEANUP(string_free) char *directory = path_parent(program);
    installations_add_around(search, directory);
    add_packages(search, program);
    CLEANUP(string_free) char *package = package_of(program);
    if (package) {
        add_whole(search, package);
        add_binaries(search, package);
    }
    installations_add_path(search, program);
}

bool installations_add_bare_python(const struct installations *search, const char *program)
{
    const char *name = path_name(program);
    CLEANUP(string_free) char *directory = path_parent(program);
    CLEANUP(string_free) char *top = path_parent(directory);
    CLEANUP(string_free) char *landmark = xconcat("lib/", name, "/os.py");
    if (!text_starts_with(name, "python3") || !checkout_has(top, landmark) ||
        installations_is_too_broad(search->bounds, top) || has_any(top, repository_signs))
        return false;

    CLEANUP(string_free) char *libraries = path_join(top, "lib");
    CLEANUP(string_free) char *headers = xconcat(top, "/include/", name);
    if (!installations_has(search, libraries))
        strings_add(&search->found->bare, libraries);
    installations_add_path(search, program);
    installations_add_path(search, libraries);
    installations_add_path(search, headers);
    return true;
}

bool installations_follow(const struct path_bounds *bounds, const char *path, struct strings *way)
{
    struct error no_way;
    if (path[0] != '/' || access(path, F_OK) < 0 || links_follow(path, NULL, way, &no_way) < 0)
        return false;
    for (size_t i = 0; i < way->count; i++)
        if (installations_is_runs(bounds, way->items[i]) || links_is_per_process(way->items[i]))
            return false;
    return true;
}

/* The plan makes a link of its own for a $HOME that is spelled through one. */
void installations_add_links(const struct installations *search, const struct strings *way)
{
    const char *home = getenv("HOME");
    for (size_t i = 0; i + 1 < way->count; i++)
        if (!home || !path_below(way->items[i], home))
            installations_add_path(search, way->items[i]);
}
