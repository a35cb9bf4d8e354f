#include "executor/paths/toolchains.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "executor/manifest/environment.h"
#include "executor/manifest/manifest.h"
#include "executor/manifest/tool_configs.h"
#include "executor/paths/installations.h"
#include "executor/paths/links.h"
#include "git/private/state.h"
#include "git/repo/checkout.h"
#include "policy/pattern/glob.h"
#include "policy/rules/preset.h"

/* Of one directory. What is left out is reported like any hidden program. */
#define MAX_LINKS 128
#define MAX_LONE_PROGRAMS 64

#define MAX_HOPS 8
#define SETTINGS_MAX_BYTES 65536

/* Each names an installation. */
static const char *const variables[] = {
    "CONDA_PREFIX", "VIRTUAL_ENV", "PYENV_ROOT",  "RUSTUP_HOME",   "NVM_DIR",       "VOLTA_HOME",
    "FNM_DIR",      "NODENV_ROOT", "ASDF_DIR",    "ASDF_DATA_DIR", "MISE_DATA_DIR", "RBENV_ROOT",
    "GOENV_ROOT",   "GOROOT",      "JAVA_HOME",   "SDKMAN_DIR",    "MAVEN_HOME",    "M2_HOME",
    "GRADLE_HOME",  "DOTNET_ROOT", "ANDROID_HOME"};

/* Each names a program. */
static const char *const program_variables[] = {"CONDA_EXE", "MAMBA_EXE"};

/* /usr/bin is too large to look through for each run. These often lead out of it. */
static const char *const alternatives[] = {"java", "mvn",     "gradle", "node",
                                           "go",   "python3", "dotnet", "google-chrome"};

/* A version manager looks for these in every directory above the current one. */
static const char *const selections[] = {
    ".python-version", ".tool-versions", ".node-version",
    ".nvmrc",          ".ruby-version",  ".go-version",
    ".java-version",   "rust-toolchain", "rust-toolchain.toml"};

void toolchains_search_path(struct strings *out)
{
    const char *path = getenv("PATH");
    struct span rest = span_of(path ? path : "");
    for (struct span entry; span_next(&rest, ':', &entry);) {
        CLEANUP(string_free) char *text = span_dup(entry);
        /* WSL appends Windows' own, which are slow to ask and of no use inside. */
        if (text[0] == '/' && !glob_path_matches(span_of("mnt/?/*"), span_of(text + 1)) &&
            !strings_contain(out, text))
            strings_add(out, text);
    }
}

static const char *end_of(const struct strings *way)
{
    return way->items[way->count - 1];
}

/* By the last name alone, which takes a tenth of the calls that following the whole way does. */
static bool stays_in_system(const char *path, unsigned hops)
{
    char text[PATH_MAX];
    if (!manifest_is_system(path) || hops == MAX_HOPS)
        return false;
    ssize_t len = readlink(path, text, sizeof(text) - 1);
    if (len < 0)
        return true;
    text[len] = '\0';
    CLEANUP(string_free)
    char *joined = text[0] == '/' ? xstrdup(text) : xconcat(path, "/../", text);
    CLEANUP(string_free) char *next = path_normalize(joined);
    return stays_in_system(next, hops + 1);
}

static void add_program(const struct installations *search, const char *path)
{
    CLEANUP(strings_done) struct strings way = {0};
    if (stays_in_system(path, 0) || !installations_is_program(path) ||
        !installations_follow(search->bounds, path, &way))
        return;
    installations_add_program(search, end_of(&way));
    installations_add_links(search, &way);
}

/* The directory of the interpreter that a virtual environment was made from, or NULL. */
static char *read_base(const char *path)
{
    struct error none;
    CLEANUP(buf_done) struct buf text = {0};
    if (file_read(path, SETTINGS_MAX_BYTES, &text, &none) < 0)
        return NULL;
    struct span rest = buf_span(&text);
    for (struct span line, key; span_next(&rest, '\n', &line);)
        if (span_next(&line, '=', &key) && span_equals(span_trim(key), "home"))
            return span_dup(span_trim(line));
    return NULL;
}

static void add_interpreter(const struct installations *search, const char *top)
{
    CLEANUP(string_free) char *settings = path_join(top, "pyvenv.cfg");
    CLEANUP(strings_done) struct strings way = {0};
    if (!installations_follow(search->bounds, settings, &way))
        return;
    CLEANUP(string_free) char *linked = path_join(top, "bin/python");
    CLEANUP(string_free) char *base = read_base(settings);
    CLEANUP(string_free) char *copied = base ? path_join(base, "python3") : NULL;
    add_program(search, linked);
    if (copied)
        add_program(search, copied);
}

/* A link to a name beside it leads nowhere new, and most are of that kind. */
static bool leads_away(DIR *directory, const char *name)
{
    char text[PATH_MAX];
    ssize_t len = readlinkat(dirfd(directory), name, text, sizeof(text));
    return len > 0 && memchr(text, '/', (size_t)len);
}

/* Notes the links that lead away, and the other names. False if it has more than programs may. */
static bool list_programs(const char *path, struct strings *links, struct strings *names)
{
    CLEANUP(dir_close) DIR *directory = opendir(path);
    bool is_plain = directory != NULL;
    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        const char *name = entry->d_name;
        if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0 || strcmp(name, "__pycache__") == 0)
            continue;
        if (entry->d_type == DT_DIR || name[0] == '.' || preset_is_secret_name(name))
            is_plain = false;
        else if (entry->d_type != DT_REG && leads_away(directory, name))
            strings_adopt(links, path_join(path, name));
        else
            strings_adopt(names, path_join(path, name));
    }
    return is_plain;
}

/* A `bin` is shown as it is. Any other folder may hold anything, so only its programs are. */
static void add_directory(const struct installations *search, const char *path)
{
    CLEANUP(strings_done) struct strings links = {0};
    CLEANUP(strings_done) struct strings names = {0};
    if (list_programs(path, &links, &names) && strcmp(path_name(path), "bin") == 0)
        installations_add_path(search, path);
    for (size_t i = 0; i < links.count && i < MAX_LINKS; i++)
        add_program(search, links.items[i]);

    strings_sort_unique(&names);
    for (size_t i = 0, added = 0; i < names.count && added < MAX_LONE_PROGRAMS; i++) {
        if (installations_has(search, names.items[i]) || !installations_is_program(names.items[i]))
            continue;
        installations_add_path(search, names.items[i]);
        added++;
    }
}

static void add_entry(const struct installations *search, const char *entry)
{
    CLEANUP(strings_done) struct strings way = {0};
    if ((installations_is_distributed(entry) && stays_in_system(entry, 0)) ||
        !installations_follow(search->bounds, entry, &way))
        return;
    const char *directory = end_of(&way);
    if (installations_is_too_broad(search->bounds, directory))
        return;
    if (!installations_add_around(search, directory) && !installations_is_distributed(directory))
        add_directory(search, directory);
    installations_add_links(search, &way);
}

static void add_named(const struct installations *search, const char *value)
{
    CLEANUP(strings_done) struct strings way = {0};
    if (!value || !installations_follow(search->bounds, value, &way))
        return;
    installations_add_named(search, end_of(&way));
    installations_add_links(search, &way);
}

/* Mise's settings can set variables too. */
static bool selects_versions(const char *path)
{
    struct error unread;
    CLEANUP(buf_wipe) struct buf text = {0};
    return file_read(path, SETTINGS_MAX_BYTES, &text, &unread) == 0 &&
           !strstr(buf_text(&text), "env]") && !strstr(buf_text(&text), "env.") &&
           !tool_configs_holds_credential(path);
}

static void add_selection(const struct installations *search, const char *directory,
                          const char *name)
{
    CLEANUP(string_free) char *path = path_join(directory, name);
    CLEANUP(strings_done) struct strings way = {0};
    if (!installations_follow(search->bounds, path, &way) || !selects_versions(end_of(&way)))
        return;
    installations_add_path(search, end_of(&way));
    installations_add_links(search, &way);
}

static void add_selections(const struct installations *search)
{
    CLEANUP(string_free) char *above = path_parent(search->bounds->root);
    for (; above[0]; *strrchr(above, '/') = '\0')
        for (size_t i = 0; i < COUNT(selections) && path_below(search->bounds->home, above); i++)
            add_selection(search, above, selections[i]);
    add_selection(search, search->bounds->home, ".config/mise/config.toml");
}

void toolchains_find_on_path(const struct path_bounds *bounds, struct toolchains *out)
{
    const struct installations search = {bounds, out};
    for (size_t i = 0; i < COUNT(variables); i++)
        add_named(&search, getenv(variables[i]));
    for (size_t i = 0; i < COUNT(program_variables); i++) {
        const char *program = getenv(program_variables[i]);
        if (program)
            add_program(&search, program);
    }

    CLEANUP(strings_done) struct strings entries = {0};
    toolchains_search_path(&entries);
    for (size_t i = 0; i < entries.count; i++)
        add_entry(&search, entries.items[i]);
    for (size_t i = 0; i < COUNT(alternatives) && strings_contain(&entries, "/usr/bin"); i++) {
        CLEANUP(string_free) char *program = path_join("/usr/bin", alternatives[i]);
        add_program(&search, program);
    }
    if (out->paths.count > 0)
        add_selections(&search);
    /* The list grows meanwhile, and its texts stay where they are. */
    for (size_t i = 0; i < out->tops.count; i++)
        add_interpreter(&search, out->tops.items[i]);
}

/* Other worktrees may lie inside it. */
static bool is_in_main(const struct path_bounds *bounds, const char *main, const char *path)
{
    for (size_t i = 0; i <= bounds->foreign->count; i++) {
        const char *other = i < bounds->foreign->count ? bounds->foreign->items[i] : bounds->root;
        if (path_below(other, path) && !path_below(other, main))
            return false;
    }
    return path_below(main, path) != NULL;
}

/* By the notes of the runs that have worked in the main checkout itself. */
static bool has_runs_link(const char *main, const char *writ_home, const struct strings *way)
{
    CLEANUP(string_free) char *state = state_find(writ_home, main);
    CLEANUP(made_done) struct made made = {.state = state};
    struct statx link;
    for (size_t i = 0; state && i < way->count; i++)
        if (origins_stat(way->items[i], &link) && made_by_run(&made, &link))
            return true;
    return false;
}

/*
 * A run may have laid this link, so it counts only in the main checkout and only if no run is known
 * to have. Notes can be lost, so even then it shows nothing but a Python with no packages.
 */
static void add_own_interpreter(struct origins *origins, const char *main, const char *programs,
                                struct toolchains *out)
{
    const struct path_bounds *bounds = &origins->bounds;
    struct error no_way;
    CLEANUP(string_free) char *python = path_join(programs, "python");
    CLEANUP(strings_done) struct strings way = {0};
    if (!installations_is_program(python) || links_follow(python, NULL, &way, &no_way) < 0 ||
        manifest_is_system(end_of(&way)) || installations_is_runs(bounds, end_of(&way)))
        return;

    CLEANUP(strings_done) struct strings outside = {0};
    for (size_t i = 0; i < way.count; i++) {
        if (!installations_is_runs(bounds, way.items[i]))
            strings_add(&outside, way.items[i]);
        else if (!is_in_main(bounds, main, way.items[i]))
            return;
    }
    const struct installations search = {bounds, out};
    if (!has_runs_link(main, bounds->writ_home, &way) &&
        installations_add_bare_python(&search, end_of(&way)))
        installations_add_links(&search, &outside);
}

void toolchains_find(struct origins *origins, struct toolchains *out)
{
    toolchains_find_on_path(&origins->bounds, out);
    origins->bounds.toolchains = out;
    const char *main = worktree_layout(origins->worktree)->main;
    if (!main)
        return;

    CLEANUP(strings_done) struct strings places = {0};
    toolchains_search_path(&places);
    strings_adopt(&places, path_join(main, ".venv/bin"));
    strings_adopt(&places, path_join(main, "venv/bin"));
    for (size_t i = 0; i < places.count; i++)
        if (path_below(main, places.items[i]))
            add_own_interpreter(origins, main, places.items[i], out);
}

/* Only for our own entries, so that a worker learns nothing of the host by naming others. */
static char *straighten(struct span entry, const struct strings *own)
{
    CLEANUP(string_free) char *text = span_dup(entry);
    if (!strstr(text, "/../") || !strings_contain(own, text))
        return TAKE(text);
    CLEANUP(string_free) char *normal = path_normalize(text);
    CLEANUP(string_free) char *real = checkout_resolve("/", text);
    CLEANUP(string_free) char *other = checkout_resolve("/", normal);
    return strcmp(real, other) == 0 ? TAKE(normal) : TAKE(text);
}

void toolchains_straighten_path(struct manifest *manifest)
{
    const char *path = environment_get(&manifest->environment, "PATH");
    if (!path || !strstr(path, "/../"))
        return;
    CLEANUP(strings_done) struct strings own = {0};
    CLEANUP(strings_done) struct strings entries = {0};
    toolchains_search_path(&own);
    struct span rest = span_of(path);
    for (struct span entry; span_next(&rest, ':', &entry);)
        strings_adopt(&entries, straighten(entry, &own));
    CLEANUP(string_free) char *joined = strings_join(&entries, ":");
    manifest_set_variable(manifest, "PATH", joined);
}

void toolchains_done(struct toolchains *toolchains)
{
    strings_done(&toolchains->paths);
    strings_done(&toolchains->tops);
    strings_done(&toolchains->bare);
}
