#include "git/private/setup/settings.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "executor/manifest/environment.h"
#include "git/keyed/service.h"
#include "git/private/hooks.h"
#include "git/private/runners.h"
#include "git/repo/config.h"
#include "git/repo/optional.h"
#include "git/repo/real_refs.h"
#include "git/repo/stamp.h"
#include "policy/pattern/name.h"

#define OLDEST_MAJOR 2
#define OLDEST_MINOR 38
#define MAX_OBJECT_STORES 64
#define ALTERNATES_MAX_BYTES (1 << 20)
#define MAX_READINGS 4
/* A cache that was derived by other rules is of no use. */
#define SETTINGS_REVISION "6"

static int check_version(const struct git *git, struct error *err)
{
    CLEANUP(string_free) char *line = NULL;
    if (git_ask(git, GIT_ARGS("version"), &line, err) < 0)
        return -1;
    struct span rest = span_of(line ? line + strcspn(line, "0123456789") : "");
    struct span piece;
    int64_t major = 0;
    int64_t minor = 0;
    if (span_next(&rest, '.', &piece) && text_to_number(piece, INT32_MAX, &major) &&
        span_next(&rest, '.', &piece) && text_to_number(piece, INT32_MAX, &minor) &&
        (major > OLDEST_MAJOR || (major == OLDEST_MAJOR && minor >= OLDEST_MINOR)))
        return 0;
    return error_set(err, ERR_UNSUPPORTED, "%s is %s, and Writ needs git %d.%d or later",
                     git->program, line ? line : "not git", OLDEST_MAJOR, OLDEST_MINOR);
}

/* From git 2.52 a path may be marked as one that need not exist. */
static const char *without_optional_mark(const char *value)
{
    static const char mark[] = ":(optional)";
    return value + (text_starts_with(value, mark) ? strlen(mark) : 0);
}

/* A path as git takes it from a setting. Links are kept. */
static char *expand(const char *directory, const char *value)
{
    const char *home = getenv("HOME");
    value = without_optional_mark(value);
    CLEANUP(string_free)
    char *joined = home && text_starts_with(value, "~/") ? path_join(home, value + 2)
                   : value[0] == '/'                     ? xstrdup(value)
                                                         : path_join(directory, value);
    return path_normalize(joined);
}

/* As our git gets it. NULL if it is empty. */
static char *user_variable(const char *name)
{
    CLEANUP(strings_done) struct strings all = {0};
    git_user_variables(&all);
    const char *value = environment_get(&all, name);
    return value && value[0] ? xstrdup(value) : NULL;
}

static char *user_file(const char *name)
{
    CLEANUP(string_free) char *base = user_variable("XDG_CONFIG_HOME");
    CLEANUP(string_free) char *path = xasprintf("%s/git/%s", base ? base : "~/.config", name);
    return expand("/", path);
}

static void obey(const struct worktree *worktree, const char *path, struct settings *out)
{
    CLEANUP(string_free) char *real = checkout_resolve("/", path);
    const char *const spellings[] = {path, real};
    for (size_t i = 0; i < COUNT(spellings); i++) {
        const char *relative = hooks_place_in_tree(worktree, spellings[i]);
        if (relative)
            strings_add(&out->obeyed, relative);
    }
}

static void add_config_files(const struct config *config, struct settings *out)
{
    strings_adopt(&out->sources, expand("/", "~/.gitconfig"));
    strings_adopt(&out->sources, user_file("config"));
    strings_add(&out->sources, "/etc/gitconfig");
    for (const char *const *name = GIT_ARGS("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"); *name;
         name++) {
        CLEANUP(string_free) char *path = user_variable(*name);
        /* A device's times may change at any moment. */
        if (path && strcmp(path, "/dev/null") != 0)
            strings_adopt(&out->sources, path_normalize(path));
    }

    for (size_t i = 0; i < config->count; i++) {
        const struct config_entry *entry = &config->entries[i];
        if (entry->file)
            strings_adopt(&out->sources, checkout_resolve("/", entry->file));
        if (fnmatch("include*.path", entry->key, 0) == 0) {
            CLEANUP(string_free) char *directory = path_parent(entry->file ? entry->file : "/");
            strings_adopt(&out->sources, expand(directory, entry->value));
        }
    }
    strings_sort_unique(&out->sources);
}

static void add_repository_config(const struct worktree *worktree, const struct config *config,
                                  struct settings *out)
{
    strings_adopt(&out->sources, path_join(worktree->common, "config"));
    strings_adopt(&out->sources, path_join(worktree->admin, "config.worktree"));
    for (size_t i = 0; i < out->sources.count; i++)
        obey(worktree, out->sources.items[i], out);
    for (size_t i = 0; i < config->count; i++)
        if (text_starts_with(config->entries[i].key, "includeif.onbranch:"))
            strings_adopt(&out->sources,
                          path_join(worktree->admin, real_refs_are_tables(&worktree->checkouts)
                                                         ? REFTABLE_LIST
                                                         : "HEAD"));
}

static int add_hooks(const struct worktree *worktree, const struct config *config,
                     struct settings *out, struct error *err)
{
    const char *root = worktree->layout.root;
    const char *chosen = config_get(config, "core.hookspath");
    CLEANUP(string_free)
    char *directory = chosen ? expand(root, chosen) : path_join(worktree->common, "hooks");
    const char *relative = path_below(root, directory);
    bool in_tree = chosen && relative && !path_below(".git", relative);
    if (chosen && without_optional_mark(chosen) != chosen) {
        /* An older git takes the mark for part of the name. */
        CLEANUP(string_free) char *literal = path_join(root, chosen);
        obey(worktree, literal, out);
        chosen = without_optional_mark(chosen);
    }
    if (in_tree) {
        out->hooks_path = xstrdup(chosen[0] == '~' ? directory : chosen);
    } else {
        out->hooks = checkout_resolve("/", directory);
        strings_add(&out->sources, directory);
    }

    /* Husky's hooks are in .husky/_, and run the scripts of the same name in .husky. */
    CLEANUP(string_free) char *parent = path_parent(directory);
    obey(worktree, strcmp(path_name(directory), "_") == 0 ? parent : directory, out);
    struct stat status;
    if (stat(directory, &status) < 0 || !S_ISDIR(status.st_mode)) {
        string_free(&out->hooks);
        return 0;
    }
    CLEANUP(strings_done) struct strings names = {0};
    if (directory_list(directory, &names, err) < 0)
        return -1;
    CLEANUP(string_free) char *real = checkout_resolve("/", directory);
    for (size_t i = 0; i < names.count; i++) {
        CLEANUP(string_free) char *target = hooks_link_target(real, names.items[i]);
        if (target) {
            obey(worktree, target, out);
            optional_set(&out->hooks_have_links, "true");
        }
    }
    return 0;
}

static int add_object_stores(const struct worktree *worktree, struct settings *out,
                             struct error *err)
{
    struct strings *stores = &out->object_stores;
    strings_adopt(stores, checkout_resolve(worktree->common, "objects"));
    for (size_t i = 0; i < stores->count; i++) {
        CLEANUP(string_free) char *path = path_join(stores->items[i], "info/alternates");
        CLEANUP(buf_done) struct buf text = {0};
        strings_add(&out->sources, path);
        if (file_read(path, ALTERNATES_MAX_BYTES, &text, err) < 0 && err->code != ERR_NOT_FOUND)
            return -1;
        struct span rest = buf_span(&text);
        for (struct span line; span_next(&rest, '\n', &line);) {
            if (line.len == 0 || line.data[0] == '#')
                continue;
            if (line.data[0] == '"' || stores->count == MAX_OBJECT_STORES)
                return error_set(err, ERR_UNSUPPORTED,
                                 "Writ supports up to %d alternates, with unquoted paths; see %s",
                                 MAX_OBJECT_STORES, path);
            CLEANUP(string_free) char *given = span_dup(line);
            CLEANUP(string_free) char *store = checkout_resolve(stores->items[i], given);
            if (!strings_contain(stores, store) && checkout_has(store, "."))
                strings_adopt(stores, TAKE(store));
        }
    }
    return 0;
}

static char *global_file(const struct worktree *worktree, const struct config *config,
                         const char *key, const char *default_name, struct buf *allowed,
                         struct settings *out)
{
    const char *chosen = config_get(config, key);
    CLEANUP(string_free)
    char *path = chosen ? expand(worktree->layout.root, chosen) : user_file(default_name);
    const char *relative = path_below(worktree->layout.root, path);
    if (relative && !path_below(".git", relative)) {
        config_format(allowed, key, path);
        return NULL;
    }
    /* We copy it in from the host, so no worker may turn it into a link to something else. */
    obey(worktree, path, out);
    strings_add(&out->sources, path);
    return TAKE(path);
}

static int add_keyed_filters(const struct config *config, struct buf *allowed, struct settings *out,
                             struct error *err)
{
    for (size_t i = 0; i < out->filters.count; i++) {
        const char *name = out->filters.items[i];
        if (!config_filter_is_keyed(config, name))
            continue;
        CLEANUP(string_free) char *clean = xconcat("filter.", name, ".clean");
        CLEANUP(string_free) char *smudge = xconcat("filter.", name, ".smudge");
        if (!config_get(config, clean) || !config_get(config, smudge) ||
            name[strspn(name, NAME_ALNUM "-_")])
            return error_set(err, ERR_UNSUPPORTED,
                             "the filter \"%s\" has a key, so Writ needs both %s and %s, and a "
                             "name of letters, digits, dashes and underscores",
                             name, clean, smudge);
        strings_add(&out->keyed, name);
        strings_add(&out->keyed_clean, config_get(config, clean));
        strings_add(&out->keyed_smudge, config_get(config, smudge));
        keyed_format_config(allowed, name);
    }
    return 0;
}

static int derive(const struct worktree *worktree, const struct config *config,
                  struct settings *out, struct error *err)
{
    const char *format = config_get(config, "extensions.objectformat");
    const char *lfs = config_get(config, "lfs.storage");
    CLEANUP(string_free) char *lfs_storage = checkout_resolve(worktree->common, lfs ? lfs : "lfs");
    out->object_format = xstrdup(format ? format : "sha1");
    out->lfs_objects = checkout_resolve(lfs_storage, "objects");
    out->sparse = config_is_true(config, "core.sparsecheckout") ? xstrdup("true") : NULL;
    config_subsections(config, "filter", &out->filters);
    config_promisors(config, &out->promisors);
    config_subsections(config, "hook", &out->hook_names);

    CLEANUP(buf_done) struct buf allowed = {0};
    config_format_allowed(&allowed, config);
    add_repository_config(worktree, config, out);
    out->ignore_file = global_file(worktree, config, "core.excludesfile", "ignore", &allowed, out);
    out->attributes_file =
        global_file(worktree, config, "core.attributesfile", "attributes", &allowed, out);
    strings_adopt(&out->sources, path_join(worktree->common, "info/exclude"));
    strings_adopt(&out->sources, path_join(worktree->common, "info/attributes"));
    strings_adopt(&out->sources, path_join(worktree->admin, "info/sparse-checkout"));

    if (add_keyed_filters(config, &allowed, out, err) < 0 ||
        add_hooks(worktree, config, out, err) < 0 || add_object_stores(worktree, out, err) < 0)
        return -1;
    out->config = buf_take(&allowed);
    strings_sort_unique(&out->sources);
    strings_sort_unique(&out->obeyed);
    return 0;
}

static int check_refs_are_files(const struct worktree *worktree, struct error *err)
{
    for (const char *const *name = GIT_ARGS("refs", "packed-refs"); *name; name++) {
        struct stat status;
        if (fstatat(worktree->common_fd, *name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISLNK(status.st_mode))
            return error_set(err, ERR_UNSUPPORTED,
                             "its %s is a symbolic link, which Writ does not support", *name);
    }
    return 0;
}

static int write_identity(const struct worktree *worktree, const struct config *config,
                          struct error *err)
{
    CLEANUP(buf_done) struct buf text = {0};
    config_format(&text, "include.path", "/etc/gitconfig");
    config_format_identity(&text, config);
    return state_write_mounted(worktree, SETTINGS_IDENTITY, buf_text(&text), err);
}

static int read_settings(const struct worktree *worktree, const struct git *git,
                         struct settings *out, struct error *err)
{
    CLEANUP(config_done) struct config config = {0};
    if (git_run(git, GIT_ARGS("config", "--list", "--show-origin", "-z"),
                (struct git_io){.output = &config.listing}, err) < 0)
        return -1;
    config_parse(&config);
    settings_done(out);
    add_config_files(&config, out);
    if (write_identity(worktree, &config, err) < 0)
        return -1;
    if (!worktree->layout.has_git)
        return 0;
    if (config_check_layout(&config, err) < 0 || check_refs_are_files(worktree, err) < 0)
        return error_wrap(err, "cannot use %s", worktree->repo);
    if (config_is_true(&config, "core.bare") && !worktree->checkouts.is_bare)
        return error_set(err, ERR_UNSUPPORTED,
                         "core.bare is set for %s in a way that Writ does not read; set it with "
                         "`git config core.bare true`",
                         worktree->repo);
    return derive(worktree, &config, out, err);
}

static char *stamp_sources(const struct worktree *worktree, struct stamp *stamp)
{
    const struct strings *sources = &worktree->cache.settings.sources;
    stamp_start(stamp);
    stamp_add_text(stamp, SETTINGS_REVISION);
    stamp_add_text(stamp, worktree->layout.root);
    stamp_add_text(stamp, worktree->admin);
    stamp_add_text(stamp, worktree->layout.main);
    CLEANUP(strings_done) struct strings variables = {0};
    git_user_variables(&variables);
    stamp_add_list(stamp, &variables);
    for (size_t i = 0; i < sources->count; i++)
        stamp_add_file(stamp, AT_FDCWD, sources->items[i]);
    return stamp_finish(stamp);
}

/* Those of a usual configuration. If the guess is right, one reading is enough. */
static void guess_sources(const struct worktree *worktree, struct strings *out)
{
    struct error the_reading_will_tell;
    const struct config empty = {0};
    CLEANUP(settings_done) struct settings usual = {0};
    add_config_files(&empty, &usual);
    if (!worktree->layout.has_git || derive(worktree, &empty, &usual, &the_reading_will_tell) == 0)
        strings_add_all(out, &usual.sources);
}

int settings_update(struct worktree *worktree, struct error *err)
{
    struct settings *settings = &worktree->cache.settings;
    struct stamp stamp;
    CLEANUP(string_free) char *before = stamp_sources(worktree, &stamp);
    if (optional_equal(before, settings->stamp))
        return 0;
    CLEANUP(git_done) struct git git = {0};
    bool has_git = worktree->layout.has_git;
    if (runner_user(worktree, &git, err) < 0)
        return -1;
    if (has_git)
        git_start_ahead(&git, GIT_ARGS("version"));
    if (settings->sources.count == 0) {
        guess_sources(worktree, &settings->sources);
        string_free(&before);
        before = stamp_sources(worktree, &stamp);
    }

    CLEANUP(string_free) char *without_ours = xasprintf("%u", git.user_setting_count);
    manifest_set_variable(&git.manifest, "GIT_CONFIG_COUNT", without_ours);

    /* Only reading tells which files are read, so read until they stood still meanwhile. */
    worktree->cache_changed = true;
    for (int reading = 0; reading < MAX_READINGS; reading++) {
        stamp_settle(&stamp);
        int result = read_settings(worktree, &git, settings, err);
        if ((reading == 0 && has_git && check_version(&git, err) < 0) || result < 0)
            return -1;
        CLEANUP(string_free) char *after = stamp_sources(worktree, &stamp);
        if (strcmp(before, after) == 0) {
            settings->stamp = TAKE(after);
            break;
        }
        optional_set(&before, after);
    }
    return 0;
}
