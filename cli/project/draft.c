#include "cli/project/draft.h"

#include <fcntl.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/formats/document.h"
#include "base/text.h"
#include "cli/project/hosts.h"
#include "executor/workspace/warm_up.h"
#include "git/repo/beneath.h"
#include "git/repo/repository.h"
#include "project/project.h"

#define LOCK_MAX_BYTES ((size_t)64 << 20)

#define ASK_NPM "npm config get registry"
#define ASK_YARN "yarn config get registry || " ASK_NPM
/* pip has no command for this. Its default index keeps the files on a second host. */
#define ASK_PIP                                                          \
    "python3 -I -c 'from pip._internal.commands import create_command\n" \
    "from pip._internal.models.index import PyPI\n"                      \
    "given = create_command(\"install\").parse_args([])[0]\n"            \
    "print(given.index_url, *given.extra_index_urls, sep=\"\\n\")\n"     \
    "if given.index_url == PyPI.simple_url: print(\"https://\" + PyPI.file_storage_domain)'"
/* Nor has Cargo. It keeps a folder for each index that it has used, named after the host. */
#define ASK_CARGO                                                                   \
    "for file in \"${CARGO_HOME:-$HOME/.cargo}\"/registry/index/*/config.json; do " \
    "folder=${file%-*}; cat \"$file\" && echo \" https://${folder##*/}\"; done"

#define VENV "python3 -m venv .venv && .venv/bin/pip install "
#define PYTHON_FILES \
    LIST("requirements.txt", "requirements-dev.txt", "pyproject.toml", "setup.py", "setup.cfg")
#define PIP_MARKERS LIST("-index-url", "-i ", "--find-links", "-f ", "git+http", "@ http")

enum family { NODE, PYTHON, GO, RUST, NATIVE, FAMILIES };

/*
 * Of each family, the first that fits is taken. A lock file is the only input where there is one:
 * a worker edits the manifest first, and setup would fail before it could update the lock.
 */
struct build_tool {
    enum family family;
    const char *name;
    const char *file;  /* that shows it */
    const char *words; /* which that file must hold, or NULL */
    const char *setup; /* or NULL */
    const char *check;
    const char *const *inputs;  /* those that exist */
    const char *const *markers; /* in the inputs, before an address that is fetched */
    const char *question;       /* for hosts_from_tool */
    const char *variable;       /* that gives the tool that answer, or NULL */
    const char *share;
};

#define NPM(lock, line)                                                                        \
    {                                                                                          \
        NODE, "npm", lock, NULL, line, "npm test", LIST(lock), LIST("\"resolved\":"), ASK_NPM, \
            .variable = "npm_config_registry"                                                  \
    }
#define YARN(words, line, setting)                                              \
    {                                                                           \
        NODE, "yarn", "yarn.lock", words, line, "yarn test", LIST("yarn.lock"), \
            LIST("resolved \"", "resolution:"), ASK_YARN, .variable = (setting) \
    }
#define PIP(file, words, what)                                                             \
    {                                                                                      \
        PYTHON, "pip", file, words, VENV what, ".venv/bin/python -m pytest", PYTHON_FILES, \
            PIP_MARKERS, ASK_PIP, .variable = "PIP_INDEX_URL"                              \
    }
#define CARGO(file, line)                                                                       \
    {                                                                                           \
        RUST, "Cargo", file, NULL, line, "cargo test", LIST(file), LIST("\"sparse+", "\"git+"), \
            ASK_CARGO, .share = "target"                                                        \
    }

/* clang-format off */
static const struct build_tool tools[] = {
    {NODE, "pnpm", "pnpm-lock.yaml", NULL, "pnpm install --frozen-lockfile", "pnpm test",
     LIST("pnpm-lock.yaml"), LIST("tarball:"),
     "pnpm config get registry || " ASK_NPM, .variable = "npm_config_registry"},
    YARN("__metadata:", "yarn install --immutable", "YARN_NPM_REGISTRY_SERVER"),
    YARN(NULL, "yarn install --frozen-lockfile", "YARN_REGISTRY"),
    NPM("npm-shrinkwrap.json", "npm ci"),
    NPM("package-lock.json", "npm ci"),
    NPM("package.json", "npm install --no-package-lock"),

    {PYTHON, "uv", "uv.lock", NULL, "uv sync --frozen", "uv run --no-sync pytest",
     LIST("uv.lock"), .markers = LIST("url = ", "registry = ", "git = ")},
    PIP("requirements-dev.txt", NULL, "-r requirements-dev.txt"),
    PIP("requirements.txt", NULL, "-r requirements.txt"),
    PIP("pyproject.toml", "[project]", "-e ."),
    PIP("pyproject.toml", "[build-system]", "-e ."),
    PIP("setup.py", NULL, "-e ."),

    {GO, "Go", "go.mod", NULL,
     "go mod download && " WARM_UP_MODULE("go"),
     "go test ./...", LIST("go.mod", "go.sum"), NULL, "go env GOPROXY", .variable = "GOPROXY"},

    CARGO("Cargo.lock", "cargo fetch --locked"),
    CARGO("Cargo.toml", "cargo fetch"),

    {NATIVE, "CMake", "CMakeLists.txt",
     .check = "cmake -B build && cmake --build build && ctest --test-dir build"},
    {NATIVE, "Make", "Makefile", "\ntest:", .check = "make test"},
    {NATIVE, "Make", "Makefile", "\ncheck:", .check = "make check"},
    {NATIVE, "Make", "Makefile", .check = "make"},
};
/* clang-format on */

struct project_draft {
    int root;
    struct strings checkouts; /* all of the repository's */
    struct strings commands;
    struct strings checks;
    struct strings allow;
    struct strings inputs;
    struct strings share;
    json_t *env;
    struct strings *notes;
};

static void draft_done(struct project_draft *draft)
{
    fd_close(&draft->root);
    strings_done(&draft->checkouts);
    strings_done(&draft->commands);
    strings_done(&draft->checks);
    strings_done(&draft->allow);
    strings_done(&draft->inputs);
    strings_done(&draft->share);
    json_free(&draft->env);
}

/* The file's text after a newline, or NULL if there is no such file. One that is no text is empty.
 */
static char *text_of(const struct project_draft *draft, const char *name)
{
    struct error err;
    char path[FD_PATH_BYTES];
    CLEANUP(fd_close) int fd = beneath_open(draft->root, name, &err);
    CLEANUP(buf_done) struct buf text = {0};
    if (fd < 0)
        return NULL;
    return xconcat("\n", document_read_text(fd_path(fd, path), LOCK_MAX_BYTES, &text, &err) < 0
                             ? ""
                             : buf_text(&text));
}

static bool holds(const struct project_draft *draft, const char *name, const char *words)
{
    CLEANUP(string_free) char *text = text_of(draft, name);
    return text && (!words || strstr(text, words));
}

/* Its root stays NULL if there is none that can be read. */
static void read_package(const struct project_draft *draft, struct document *out)
{
    struct error invalid;
    CLEANUP(string_free) char *text = text_of(draft, "package.json");
    (void)!(text && document_parse("package.json", span_of(text), out, &invalid));
}

/* pnpm and Yarn copy a `file:` dependency, so an edit to it outdates the result. npm links it. */
static void add_copied_packages(struct project_draft *draft)
{
    CLEANUP(document_done) struct document package = {0};
    read_package(draft, &package);
    for (const char *const *list = LIST("dependencies", "devDependencies"); *list; list++) {
        json_t *packages = json_object_get(package.root, *list);
        const char *name = NULL;
        json_t *unused = NULL;
        json_object_foreach (packages, name, unused) {
            struct error not_ours;
            const char *source = json_peek_text(packages, name);
            if (text_starts_with(source, "file:") && draft->inputs.count < PROJECT_MAX_PATHS / 2)
                (void)!project_add_path(source + strlen("file:"), &draft->inputs, &not_ours);
        }
    }
}

static bool has_test_script(const struct project_draft *draft)
{
    CLEANUP(document_done) struct document package = {0};
    read_package(draft, &package);
    const char *script = json_peek_text(json_object_get(package.root, "scripts"), "test");
    return script[0] && !strstr(script, "no test specified");
}

static bool has_tests(const struct project_draft *draft, const struct build_tool *tool)
{
    if (tool->family == NODE)
        return has_test_script(draft);
    /* Beside another tool, a Makefile most often calls that one. */
    if (strcmp(tool->name, "Make") == 0)
        return draft->checks.count == 0;
    for (const char *const *name = tool->inputs; tool->family == PYTHON && *name; name++)
        if (holds(draft, *name, "pytest"))
            return true;
    return tool->family != PYTHON;
}

/* A project for pip may have several of its files, and all go into one environment. */
static char *setup_line(const struct project_draft *draft, const struct build_tool *chosen)
{
    if (!text_starts_with(chosen->setup, VENV))
        return xstrdup(chosen->setup);
    struct buf line = {0};
    buf_add_text(&line, chosen->setup);
    for (const struct build_tool *tool = chosen + 1; tool->family == PYTHON; tool++)
        if (holds(draft, tool->file, tool->words) && !strstr(line.data, tool->setup + strlen(VENV)))
            buf_printf(&line, " %s", tool->setup + strlen(VENV));
    /* It is often in an extra, which is not installed. */
    if (has_tests(draft, chosen))
        buf_add_text(&line, " pytest");
    return buf_take(&line);
}

static void add_setup(struct project_draft *draft, const struct build_tool *tool)
{
    CLEANUP(strings_done) struct strings rights = {0};
    strings_adopt(&draft->commands, setup_line(draft, tool));
    for (const char *const *name = tool->inputs; *name; name++) {
        CLEANUP(string_free) char *text = text_of(draft, *name);
        if (text && !strings_contain(&draft->inputs, *name))
            strings_add(&draft->inputs, *name);
        if (text && tool->markers)
            hosts_from_lines(span_of(text), tool->markers, &rights);
    }
    if (tool->family == NODE && strcmp(tool->name, "npm") != 0)
        add_copied_packages(draft);
    CLEANUP(string_free)
    char *setting =
        tool->question ? hosts_from_tool(&draft->checkouts, tool->question, &rights) : NULL;
    if (setting && tool->variable) {
        json_put(draft->env, tool->variable, json_bytes(setting));
        strings_adopt(draft->notes, xasprintf("%s is your own setting for %s; see that it holds no "
                                              "secret before you commit the file",
                                              tool->variable, tool->name));
    }
    if (rights.count == 0 || rights.count > HOSTS_MAX)
        strings_adopt(draft->notes,
                      xasprintf("found %s for %s; put those that setup needs in its \"allow\", as "
                                "net:HOST",
                                rights.count ? "too many hosts" : "no host", tool->name));
    else
        strings_add_all(&draft->allow, &rights);
}

static void put_line(json_t *object, const char *key, const struct strings *parts)
{
    CLEANUP(string_free) char *line = strings_join(parts, " && ");
    if (parts->count > 0)
        json_put(object, key, json_bytes(line));
}

static void put_list(json_t *object, const char *key, const struct strings *list)
{
    if (list->count > 0)
        json_put(object, key, json_from_strings(list));
}

static json_t *to_json(struct project_draft *draft)
{
    json_t *file = json_object();
    if (draft->commands.count > 0) {
        json_t *setup = json_object();
        strings_sort_unique(&draft->allow);
        put_line(setup, "command", &draft->commands);
        put_list(setup, "allow", &draft->allow);
        put_list(setup, "inputs", &draft->inputs);
        json_put(file, "setup", setup);
    }
    put_line(file, "check", &draft->checks);
    put_list(file, "share", &draft->share);
    if (json_object_size(draft->env) > 0)
        json_put(file, "env", json_incref(draft->env));
    return file;
}

int draft_make(const char *checkout, json_t **out, struct strings *notes, struct error *err)
{
    CLEANUP(draft_done)
    struct project_draft draft = {open(checkout, O_PATH | O_DIRECTORY | O_CLOEXEC),
                                  .env = json_object(), .notes = notes};
    if (draft.root < 0)
        return error_errno(err, "cannot open %s", checkout);
    CLEANUP(string_free) char *repo = NULL;
    CLEANUP(checkouts_done) struct checkouts all = {0};
    if (repository_find(checkout, &repo, err) < 0 || checkouts_read(repo, &all, err) < 0)
        return -1;
    checkouts_roots(&all, &draft.checkouts);
    bool taken[FAMILIES] = {false};
    for (const struct build_tool *tool = tools; tool < tools + COUNT(tools); tool++) {
        if (taken[tool->family] || !holds(&draft, tool->file, tool->words))
            continue;
        taken[tool->family] = true;
        if (tool->setup)
            add_setup(&draft, tool);
        if (has_tests(&draft, tool))
            strings_add(&draft.checks, tool->check);
        if (tool->share)
            strings_add(&draft.share, tool->share);
    }
    if (draft.commands.count + draft.checks.count == 0)
        return error_set(err, ERR_USAGE,
                         "%s has no file of npm, pnpm, yarn, uv, pip, Go, Cargo, CMake or Make; "
                         "write writ.json by hand, and run `writ trust`",
                         checkout);
    *out = to_json(&draft);
    return 0;
}
