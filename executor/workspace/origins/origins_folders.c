/* Which directories a package manager or a build has filled. */
#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"
#include "executor/workspace/origins/origins.h"
#include "git/repo/checkout.h"
#include "git/repo/optional.h"

/*
 * A directory of one of these names is a dependency folder if the main checkout ignores it. Where
 * people use the name for files of their own, its package manager's file must lie beside it too.
 */
static const struct package_folder {
    const char *name;
    const char *manifests[5]; /* ends in NULL */
} package_folders[] = {
    {"node_modules", {NULL}},     {"site-packages", {NULL}},
    {"bower_components", {NULL}}, {"vendor", {"go.mod", "composer.json", "Gemfile", "Cargo.toml"}},
    {"Pods", {"Podfile"}},        {"deps", {"mix.exs", "rebar.config"}},
};

/* A mark is a name in the directory. Each list ends in NULL. */
static const char *const environment_marks[] = {"pyvenv.cfg", "conda-meta", NULL};
static const char *const environment_names[] = {".venv", "venv", ".env", ".conda", NULL};
static const char *const cache_marks[] = {"CACHEDIR.TAG", "CMakeCache.txt", NULL};

static const struct package_folder *find_package_folder(struct span name)
{
    for (size_t i = 0; i < COUNT(package_folders); i++)
        if (span_equals(name, package_folders[i].name))
            return &package_folders[i];
    return NULL;
}

bool origins_hints_at_dependency(const char *name)
{
    return find_package_folder(span_of(name)) != NULL;
}

/* A mark that a run has made, or could have committed, says nothing. */
static bool is_marked(struct origins *origins, const char *directory, const char *const marks[])
{
    for (; *marks; marks++) {
        struct statx status;
        CLEANUP(string_free) char *path = path_join(directory, *marks);
        if (origins_stat(path, &status) && !made_by_run(&origins->made, &status) &&
            origins_blob(origins, path).len == 0)
            return true;
    }
    return false;
}

/* Gives the length of the first directory, from the root down to `path`, that passes; or 0. */
static size_t find_above(struct origins *origins, const char *path, size_t passed,
                         bool (*test)(struct origins *origins, const char *directory))
{
    CLEANUP(string_free) char *way = xstrdup(path);
    for (size_t len = passed; path[len];) {
        len = (size_t)(strchrnul(path + len + 1, '/') - path);
        way[len] = '\0';
        if (test(origins, way))
            return len;
        way[len] = path[len];
    }
    return 0;
}

static bool has_runs_ignore_file(struct origins *origins, const char *directory)
{
    struct statx status;
    CLEANUP(string_free) char *parent = path_parent(directory);
    CLEANUP(string_free) char *path = path_join(parent, IGNORE_FILE);
    return origins_stat(path, &status) && made_by_run(&origins->made, &status);
}

bool origins_is_named_as_environment(const char *directory)
{
    static const char pixi[] = "/.pixi/envs/";
    const char *name = path_name(directory);
    return list_contains(environment_names, name) || ((size_t)(name - directory) >= strlen(pixi) &&
                                                      text_starts_with(name - strlen(pixi), pixi));
}

bool origins_looks_like_environment(const char *directory)
{
    for (const char *const *mark = environment_marks; *mark; mark++)
        if (checkout_has(directory, *mark))
            return true;
    return false;
}

static bool is_in_main(const struct origins *origins)
{
    return optional_equal(origins->bounds.root, origins->main_ignore.root);
}

char *origins_marked_by(struct origins *origins, const char *path)
{
    const struct path_bounds *bounds = &origins->bounds;
    const char *name = path_name(path);
    CLEANUP(string_free) char *parent = path_parent(path);
    if (!path_below(bounds->root, parent))
        return NULL;
    if (list_contains(environment_marks, name) && origins_is_named_as_environment(parent))
        return strcmp(parent, bounds->root) != 0 ? TAKE(parent) : NULL;
    /* A file that the project tracks says nothing new, and git makes it anew in a checkout. */
    for (size_t i = 0; i < COUNT(package_folders); i++)
        if (list_contains(package_folders[i].manifests, name) && is_in_main(origins) &&
            origins_blob(origins, path).len == 0)
            return path_join(parent, package_folders[i].name);
    return NULL;
}

bool origins_in_package_folder(const struct origins *origins, const char *path)
{
    const char *relative = path_below(origins->bounds.root, path);
    struct span rest = span_of(relative ? relative : "");
    for (struct span name; span_next(&rest, '/', &name);) {
        const struct package_folder *folder = find_package_folder(name);
        if (folder && !folder->manifests[0])
            return true;
    }
    return false;
}

/* A run can edit the rules of the main checkout only if it works there. */
static bool is_ignored_by_user(struct origins *origins, const char *directory)
{
    const struct path_bounds *bounds = &origins->bounds;
    return ignore_matches(&origins->main_ignore, path_below(bounds->root, directory), true) &&
           (!is_in_main(origins) ||
            !find_above(origins, directory, strlen(bounds->root), has_runs_ignore_file));
}

static bool has_manifest(struct origins *origins, const char *directory, const char *const names[])
{
    if (!origins->main_ignore.root)
        return false;
    CLEANUP(string_free)
    char *in_main =
        path_join(origins->main_ignore.root, path_below(origins->bounds.root, directory));
    CLEANUP(string_free) char *parent = path_parent(in_main);
    for (; *names; names++) {
        struct statx status;
        CLEANUP(string_free) char *path = path_join(parent, *names);
        if (origins_stat(path, &status) && !made_by_run(&origins->made, &status))
            return true;
    }
    return false;
}

static bool is_dependency_folder(struct origins *origins, const char *directory)
{
    const struct path_bounds *bounds = &origins->bounds;
    if (project_paths_match(&origins->project.share, path_below(bounds->root, directory)) &&
        is_ignored_by_user(origins, directory))
        return true;
    const struct package_folder *folder = find_package_folder(span_of(path_name(directory)));
    if (!folder)
        return origins_is_named_as_environment(directory) &&
               is_marked(origins, directory, environment_marks);
    bool is_unmistakable = !folder->manifests[0];
    if (!worktree_layout(origins->worktree)->has_git)
        return is_unmistakable;
    return is_unmistakable
               ? ignore_matches(&origins->main_ignore, path_below(bounds->root, directory), true)
               : has_manifest(origins, directory, folder->manifests) &&
                     is_ignored_by_user(origins, directory);
}

static void remember(struct buf *place, const char *path, size_t len)
{
    buf_truncate(place, 0);
    buf_add(place, path, len);
}

bool origins_in_dependency(struct origins *origins, const char *path)
{
    if (origins->dependency.len && path_below(origins->dependency.data, path))
        return true;
    if (!path_below(origins->bounds.root, path))
        return false;
    size_t passed = origins->ordinary.len && path_below(origins->ordinary.data, path)
                        ? origins->ordinary.len
                        : strlen(origins->bounds.root);
    size_t len = find_above(origins, path, passed, is_dependency_folder);
    if (len)
        remember(&origins->dependency, path, len);
    else if ((size_t)(path_name(path) - path) > passed)
        remember(&origins->ordinary, path, (size_t)(path_name(path) - path) - 1);
    return len > 0;
}

static bool is_cache(struct origins *origins, const char *directory)
{
    return strcmp(path_name(directory), "__pycache__") == 0 ||
           is_marked(origins, directory, cache_marks);
}

bool origins_is_rebuilt(struct origins *origins, const char *path)
{
    const char *root = origins->bounds.root;
    return origins_in_dependency(origins, path) ||
           (origins_is_ignored(origins, path, false) &&
            find_above(origins, path, strlen(root), is_cache));
}
