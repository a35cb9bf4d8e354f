#include "git/repo/git.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "executor/manifest/environment.h"

#define GIT_TIMEOUT_S 600
#define USER_SETTINGS_MAX 1000

static const struct {
    const char *name;
    const char *value;
} variables[] =
    {
        {"LC_ALL", "C"},
        {"GIT_OPTIONAL_LOCKS", "0"},
        {"GIT_NO_REPLACE_OBJECTS", "1"},
        {"GIT_NO_LAZY_FETCH", "1"},
        {"GIT_TERMINAL_PROMPT", "0"},
},
  settings[] = {
      {"core.hooksPath", "/dev/null"},       {"core.fsmonitor", "false"},
      {"core.fsync", "committed,reference"}, {"core.fsyncMethod", "batch"},
      {"core.filesRefLockTimeout", "5000"},  {"core.packedRefsTimeout", "5000"},
      {"reftable.lockTimeout", "5000"},      {"gc.auto", "0"},
      {"maintenance.auto", "false"},         {"submodule.recurse", "false"},
};

/* Package stores whose programs load libraries from beyond their own prefix. */
static const char *const stores[] = {"/nix/store", "/gnu/store", "/home/linuxbrew/.linuxbrew"};

/* A worker could put its own `git` in a directory such as node_modules/.bin. */
static char *trusted_search_path(const struct strings *distrusted)
{
    CLEANUP(strings_done) struct strings kept = {0};
    const char *path = getenv("PATH");
    struct span rest = span_of(path ? path : "/usr/local/bin:/usr/bin:/bin");
    for (struct span entry; span_next(&rest, ':', &entry);) {
        CLEANUP(string_free) char *given = span_dup(entry);
        CLEANUP(string_free) char *real = given[0] == '/' ? realpath(given, NULL) : NULL;
        if (real && !path_below_any(distrusted, given) && !path_below_any(distrusted, real))
            strings_add(&kept, real);
    }
    return strings_join(&kept, ":");
}

static char *find_program(const char *search_path, const char *name)
{
    struct span rest = span_of(search_path);
    for (struct span entry; span_next(&rest, ':', &entry);) {
        CLEANUP(string_free) char *path = xasprintf("%.*s/%s", (int)entry.len, entry.data, name);
        struct stat status;
        if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0)
            return TAKE(path);
    }
    return NULL;
}

static void set_own(struct git *git)
{
    for (size_t i = 0; i < COUNT(settings); i++)
        git_set(git, settings[i].name, settings[i].value);
}

int git_init(struct git *git, const struct strings *distrusted, const char *spool,
             struct error *err)
{
    CLEANUP(string_free) char *search_path = trusted_search_path(distrusted);
    char *program = find_program(search_path, "git");
    if (!program)
        return error_set(err, ERR_UNSUPPORTED, "git is not on PATH; install git 2.38 or later");
    *git = (struct git){
        .program = program, .spool = xstrdup(spool), .lock = -1, .timeout_s = GIT_TIMEOUT_S};
    git->ahead = xcalloc(GIT_MAX_AHEAD, sizeof(*git->ahead));
    git->manifest.directory = xstrdup("/");
    manifest_set_variable(&git->manifest, "PATH", search_path);
    for (size_t i = 0; i < COUNT(variables); i++)
        manifest_set_variable(&git->manifest, variables[i].name, variables[i].value);
    set_own(git);
    return 0;
}

static unsigned count_settings(const char *text)
{
    int64_t count = 0;
    return text && text_to_number(span_of(text), USER_SETTINGS_MAX, &count) ? (unsigned)count : 0;
}

static void put_setting(struct manifest *manifest, unsigned number, const char *key,
                        const char *value)
{
    CLEANUP(string_free) char *key_name = xasprintf("GIT_CONFIG_KEY_%u", number);
    CLEANUP(string_free) char *value_name = xasprintf("GIT_CONFIG_VALUE_%u", number);
    manifest_set_variable(manifest, key_name, key);
    manifest_set_variable(manifest, value_name, value);
    CLEANUP(string_free) char *count = xasprintf("%u", number + 1);
    manifest_set_variable(manifest, "GIT_CONFIG_COUNT", count);
}

void git_set(struct git *git, const char *key, const char *value)
{
    put_setting(&git->manifest, git->setting_count++, key, value);
}

void git_add_setting(struct manifest *manifest, const char *key, const char *value)
{
    const char *count = environment_get(&manifest->environment, "GIT_CONFIG_COUNT");
    put_setting(manifest, count_settings(count), key, value);
}

static unsigned count_user_settings(void)
{
    return count_settings(getenv("GIT_CONFIG_COUNT"));
}

static void add_variable(struct strings *out, const char *name, bool is_path)
{
    struct error ignored;
    CLEANUP(string_free) char *absolute = NULL;
    const char *value = getenv(name);
    /* Our git works in another directory. */
    if (value && value[0] && value[0] != '/' && is_path &&
        file_absolute_path(value, &absolute, &ignored) == 0)
        value = absolute;
    if (value)
        strings_adopt(out, xconcat(name, "=", value));
}

void git_user_variables(struct strings *out)
{
    add_variable(out, "HOME", false);
    add_variable(out, "XDG_CONFIG_HOME", true);
    add_variable(out, "GIT_CONFIG_GLOBAL", true);
    add_variable(out, "GIT_CONFIG_SYSTEM", true);
    add_variable(out, "GIT_CONFIG_NOSYSTEM", false);
    for (unsigned i = 0; i < count_user_settings(); i++) {
        CLEANUP(string_free) char *key = xasprintf("GIT_CONFIG_KEY_%u", i);
        CLEANUP(string_free) char *value = xasprintf("GIT_CONFIG_VALUE_%u", i);
        add_variable(out, key, false);
        add_variable(out, value, false);
    }
}

void git_use_user_config(struct git *git)
{
    CLEANUP(strings_done) struct strings all = {0};
    git_user_variables(&all);
    for (size_t i = 0; i < all.count; i++) {
        char *equals = strchr(all.items[i], '=');
        *equals = '\0';
        manifest_set_variable(&git->manifest, all.items[i], equals + 1);
    }
    /* The last setting wins, so ours go after the user's. */
    git->setting_count = git->user_setting_count = count_user_settings();
    set_own(git);
}

static void admit_directory(struct manifest *manifest, const char *path)
{
    for (size_t i = 0; i < manifest->mount_count; i++)
        if (manifest->mounts[i].kind != MOUNT_SCRATCH && path_below(manifest->mounts[i].path, path))
            return;
    if (!manifest_copy_link(manifest, path))
        manifest_add(manifest, MOUNT_READ, path, NULL);
}

/* Not the whole prefix, which for ~/bin/git would be the user's home. */
static void admit_installation(struct manifest *manifest, const char *program)
{
    for (size_t i = 0; i < COUNT(stores); i++)
        if (path_below(stores[i], program))
            admit_directory(manifest, stores[i]);
    CLEANUP(string_free) char *directory = path_parent(program);
    CLEANUP(string_free) char *prefix = path_parent(directory);
    admit_directory(manifest, directory);
    for (const char *const *name = GIT_ARGS("lib", "lib64", "libexec"); *name; name++) {
        CLEANUP(string_free) char *path = path_join(prefix, *name);
        admit_directory(manifest, path);
    }
}

void git_admit_program(struct git *git, const char *name)
{
    /* git_init put PATH first. */
    CLEANUP(string_free)
    char *found = find_program(git->manifest.environment.items[0] + strlen("PATH="), name);
    CLEANUP(string_free) char *real = found ? realpath(found, NULL) : NULL;
    if (real) {
        admit_installation(&git->manifest, real);
        admit_installation(&git->manifest, found);
    }
}

void git_confine(struct git *git, const struct backend *backend)
{
    git->backend = backend;
    git->manifest.spool = xstrdup(git->spool);
    manifest_add_system(&git->manifest);
    git_admit_program(git, "git");
}

void git_done(struct git *git)
{
    git_dismiss(git);
    free(TAKE(git->ahead));
    manifest_done(&git->manifest);
    string_free(&git->program);
    string_free(&git->spool);
}
