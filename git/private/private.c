#include "git/private/private.h"

#include <fcntl.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "git/private/hooks.h"
#include "git/private/settings.h"
#include "git/repo/beneath.h"
#include "git/repo/config.h"
#include "git/repo/optional.h"
#include "git/repo/stamp.h"

#define COPY_MAX_BYTES (512 << 20)
#define CONFIG_MAX_BYTES (1 << 20)
#define EXCLUDE "info/exclude"
#define GLOBAL_ATTRIBUTES "info/global-attributes"

/* git-lfs looks for more objects in lfs/ beside each alternate, so each has a directory. */
#define STORE MANIFEST_RUNTIME "/git/%zu"

static int read_optional(const char *path, struct buf *out, struct error *err)
{
    if (!path || file_read(path, COPY_MAX_BYTES, out, err) == 0)
        return 0;
    return err->code == ERR_NOT_FOUND ? 0 : -1;
}

int private_copy_as(const char *source, int top, const char *name, struct error *err)
{
    CLEANUP(buf_done) struct buf text = {0};
    if (read_optional(source, &text, err) < 0)
        return -1;
    if (text.len > 0)
        return beneath_write(top, name, buf_span(&text), err);
    beneath_remove(top, name);
    return 0;
}

int private_copy(const char *directory, const char *name, int top, struct error *err)
{
    CLEANUP(string_free) char *source = path_join(directory, name);
    return private_copy_as(source, top, name, err);
}

bool private_is_sparse(const struct worktree *worktree)
{
    const struct record *record = &worktree->record;
    return record->skipped.count > 0 || (worktree->cache.settings.sparse && record->hidden.count);
}

/*
 * An installer such as Husky's makes hooks in the private layer and names them in the config. They
 * only ever run inside, so the setting stays for as long as they do.
 */
static void keep_layered_hooks(const struct worktree *worktree, struct buf *config)
{
    struct error ignored;
    CLEANUP(buf_done) struct buf old = {0};
    if (beneath_read(worktree->private_fd, "config", CONFIG_MAX_BYTES, &old, &ignored) < 0)
        return;
    const char *key = strcasestr(buf_text(&old), "\thookspath = ");
    const char *value = key ? strchr(key, '=') + 1 + strspn(strchr(key, '=') + 1, " \"") : "";
    CLEANUP(string_free) char *path = xstrndup(value, strcspn(value, "\"\n"));
    const struct strings *layered = &worktree->record.layered;
    for (size_t i = 0; i < layered->count; i++)
        if (path_below(layered->items[i], path)) {
            config_format(config, "core.hookspath", path);
            return;
        }
}

static int write_config(const struct worktree *worktree, struct error *err)
{
    const struct settings *settings = &worktree->cache.settings;
    CLEANUP(string_free) char *attributes = path_join(worktree->admin, GLOBAL_ATTRIBUTES);
    CLEANUP(buf_done) struct buf config = {0};
    buf_add_text(&config, "# Writ rewrites this file before each run.\n");
    settings_format_core(&config, settings);
    config_format(&config, "core.bare", "false");
    config_format(&config, "core.attributesfile", attributes);
    config_format(&config, "gc.auto", "0");
    config_format(&config, "maintenance.auto", "false");
    buf_add_text(&config, settings->config);
    keep_layered_hooks(worktree, &config);
    /* See write_sparse. A cone cannot leave out one file, and a hidden file has a cover. */
    if (private_is_sparse(worktree)) {
        config_format(&config, "core.sparsecheckout", "true");
        config_format(&config, "core.sparsecheckoutcone", "false");
        config_format(&config, "index.sparse", "false");
        config_format(&config, "sparse.expectfilesoutsideofpatterns", "true");
    }
    return beneath_write(worktree->private_fd, "config", buf_span(&config), err);
}

/* A pattern cannot hold a line break, so `?` stands for one. */
static void add_literal_pattern(struct buf *out, const char *path)
{
    buf_add_char(out, '/');
    for (; *path; path++) {
        if (strchr("\\*?[ ", *path))
            buf_add_char(out, '\\');
        buf_add(out, *path == '\n' || *path == '\r' ? "?" : path, 1);
    }
    buf_add_char(out, '\n');
}

static int write_exclude(const struct worktree *worktree, struct error *err)
{
    CLEANUP(string_free) char *local = path_join(worktree->common, "info/exclude");
    const char *const sources[] = {worktree->cache.settings.ignore_file, local};
    CLEANUP(buf_done) struct buf rules = {0};
    for (size_t i = 0; i < COUNT(sources); i++) {
        if (read_optional(sources[i], &rules, err) < 0)
            return -1;
        buf_add_char(&rules, '\n');
    }
    for (size_t i = 0; i < worktree->record.hidden.count; i++)
        add_literal_pattern(&rules, worktree->record.hidden.items[i]);
    for (size_t i = 0; i < worktree->record.layered.count; i++)
        add_literal_pattern(&rules, worktree->record.layered.items[i]);
    return beneath_write(worktree->private_fd, EXCLUDE, buf_span(&rules), err);
}

void private_exclude(const struct worktree *worktree, const char *relative)
{
    struct error ignored;
    CLEANUP(buf_done) struct buf rules = {0};
    CLEANUP(fd_close) int top = open(worktree->private, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (beneath_read(top, EXCLUDE, COPY_MAX_BYTES, &rules, &ignored) < 0)
        return;
    buf_add_char(&rules, '\n');
    add_literal_pattern(&rules, relative);
    (void)!beneath_write(top, EXCLUDE, buf_span(&rules), &ignored);
}

/*
 * Git changes only the index entry of a file that a sparse checkout leaves out, so a merge or a
 * rebase gets past one that cannot be written.
 */
static int write_sparse(const struct worktree *worktree, struct error *err)
{
    const char *name = "info/sparse-checkout";
    CLEANUP(string_free) char *real = path_join(worktree->admin, name);
    CLEANUP(buf_done) struct buf patterns = {0};
    if (read_optional(real, &patterns, err) < 0)
        return -1;
    if (private_is_sparse(worktree) && !worktree->cache.settings.sparse) {
        buf_truncate(&patterns, 0);
        buf_add_text(&patterns, "/*");
    }
    if (patterns.len == 0) {
        beneath_remove(worktree->private_fd, name);
        return 0;
    }
    for (size_t i = 0; i < worktree->record.hidden.count; i++) {
        buf_add_text(&patterns, "\n!");
        add_literal_pattern(&patterns, worktree->record.hidden.items[i]);
    }
    return beneath_write(worktree->private_fd, name, buf_span(&patterns), err);
}

static int write_covers(const struct worktree *worktree, struct error *err)
{
    CLEANUP(string_free) char *gitfile = xasprintf("gitdir: %s\n", worktree->admin);
    CLEANUP(buf_done) struct buf config = {0};
    settings_format_core(&config, &worktree->cache.settings);
    if (state_write_mounted(worktree, "cover-gitfile", gitfile, err) < 0 ||
        state_write_mounted(worktree, "cover-config", buf_text(&config), err) < 0)
        return -1;
    return state_write_mounted(worktree, "cover-alternates", "", err);
}

static int write_all(const struct worktree *worktree, struct error *err)
{
    const struct settings *settings = &worktree->cache.settings;
    int top = worktree->private_fd;
    CLEANUP(buf_done) struct buf alternates = {0};
    for (size_t i = 0; i < settings->object_stores.count; i++)
        buf_printf(&alternates, STORE "/objects\n", i);
    beneath_remove(top, "commondir");
    if (beneath_make_directory(top, "refs/heads", err) < 0 ||
        beneath_make_directory(top, "objects/pack", err) < 0 ||
        beneath_write(top, PRIVATE_ALTERNATES, buf_span(&alternates), err) < 0 ||
        private_copy_as(settings->attributes_file, top, GLOBAL_ATTRIBUTES, err) < 0 ||
        private_copy(worktree->common, "info/attributes", top, err) < 0 ||
        write_sparse(worktree, err) < 0 || write_covers(worktree, err) < 0 ||
        write_config(worktree, err) < 0)
        return -1;
    return write_exclude(worktree, err);
}

static char *stamp_installed(const struct worktree *worktree)
{
    static const char *const watched[] = {"config", "commondir", "info/exclude",
                                          "info/sparse-checkout", PRIVATE_ALTERNATES};
    struct stamp stamp;
    stamp_start(&stamp);
    stamp_add_text(&stamp, worktree->cache.settings.stamp);
    stamp_add_list(&stamp, &worktree->record.hidden);
    stamp_add_list(&stamp, &worktree->record.layered);
    stamp_add_text(&stamp, private_is_sparse(worktree) ? "sparse" : NULL);
    stamp_add_text(&stamp, beneath_has(worktree->private_fd, "refs") ? "refs" : NULL);
    for (size_t i = 0; i < COUNT(watched); i++)
        stamp_add_private(&stamp, worktree->private_fd, watched[i]);
    return stamp_finish(&stamp);
}

int private_install(struct worktree *worktree, bool alone, struct error *err)
{
    CLEANUP(string_free) char *before = stamp_installed(worktree);
    if (worktree->cache.settings.stamp && optional_equal(before, worktree->cache.installed_stamp))
        return 0;
    if (!alone)
        return write_exclude(worktree, err);
    if (write_all(worktree, err) < 0)
        return -1;
    CLEANUP(string_free) char *after = stamp_installed(worktree);
    state_remember(worktree, &worktree->cache.installed_stamp, after);
    return 0;
}

static bool may_hold_locks(const char *path)
{
    return path_below("refs", path) != NULL;
}

int private_sweep_locks(const struct worktree *worktree, struct error *err)
{
    CLEANUP(strings_done) struct strings files = {0};
    if (beneath_walk(worktree->private_fd, ".", may_hold_locks, &files, NULL, err) < 0)
        return -1;
    for (size_t i = 0; i < files.count; i++)
        if (text_ends_with(files.items[i], ".lock") || !strcmp(files.items[i], "packed-refs.new"))
            beneath_remove(worktree->private_fd, files.items[i]);
    return 0;
}

bool private_is_rebasing(const struct worktree *worktree)
{
    return beneath_has(worktree->private_fd, "rebase-merge") ||
           beneath_has(worktree->private_fd, "rebase-apply");
}

static void cover(const struct worktree *worktree, struct manifest *manifest, const char *directory,
                  const char *name, const char *cover_name)
{
    CLEANUP(string_free) char *path = path_join(directory, name);
    CLEANUP(string_free) char *source = path_join(worktree->layout.state, cover_name);
    manifest_add(manifest, MOUNT_READ, path, source);
}

void private_mount_objects(const struct worktree *worktree, struct manifest *manifest)
{
    const struct strings *stores = &worktree->cache.settings.object_stores;
    for (size_t i = 0; i < stores->count; i++) {
        CLEANUP(string_free) char *path = xasprintf(STORE "/objects", i);
        manifest_add(manifest, MOUNT_READ, path, stores->items[i]);
        if (checkout_has(stores->items[i], "info/alternates"))
            cover(worktree, manifest, path, "info/alternates", "cover-alternates");
    }
}

/* A submodule's name may have slashes, so its git directory can be at any depth. */
static int cover_module_configs(const struct worktree *worktree, const char *directory,
                                struct manifest *manifest, struct error *err)
{
    struct stat status;
    if (lstat(directory, &status) < 0 || !S_ISDIR(status.st_mode))
        return 0;
    CLEANUP(strings_done) struct strings names = {0};
    if (checkout_has(directory, "HEAD") && checkout_has(directory, "config")) {
        cover(worktree, manifest, directory, "config", "cover-config");
        strings_add(&names, "modules");
    } else if (directory_list(directory, &names, err) < 0) {
        return -1;
    }
    for (size_t i = 0; i < names.count; i++) {
        CLEANUP(string_free) char *below = path_join(directory, names.items[i]);
        if (cover_module_configs(worktree, below, manifest, err) < 0)
            return -1;
    }
    return 0;
}

int private_mount(const struct worktree *worktree, struct manifest *manifest, struct error *err)
{
    const struct settings *settings = &worktree->cache.settings;
    CLEANUP(string_free) char *entry = path_join(worktree->layout.root, ".git");
    manifest_add(manifest, MOUNT_WRITE, worktree->admin, worktree->private);
    strings_adopt(&manifest->signposts, path_join(worktree->admin, PRIVATE_ALTERNATES));
    if (strcmp(entry, worktree->admin) != 0) {
        cover(worktree, manifest, worktree->layout.root, ".git", "cover-gitfile");
        strings_add(&manifest->signposts, entry);
    }

    if (hooks_mount(worktree, manifest, err) < 0)
        return -1;
    private_mount_objects(worktree, manifest);
    CLEANUP(string_free) char *lfs = xasprintf(STORE "/lfs/objects", (size_t)0);
    if (checkout_has(settings->lfs_objects, "."))
        manifest_add(manifest, MOUNT_READ, lfs, settings->lfs_objects);

    CLEANUP(string_free) char *modules = path_join(worktree->admin, "modules");
    if (!beneath_has(worktree->admin_fd, "modules"))
        return 0;
    manifest_add(manifest, MOUNT_READ, modules, NULL);
    return cover_module_configs(worktree, modules, manifest, err);
}
