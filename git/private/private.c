#include "git/private/private.h"

#include <fcntl.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "git/private/hooks.h"
#include "git/private/kept_config.h"
#include "git/private/left_out.h"
#include "git/private/relay_hooks.h"
#include "git/repo/beneath.h"
#include "git/repo/config.h"
#include "git/repo/optional.h"
#include "git/repo/stamp.h"

#define GLOBAL_ATTRIBUTES "info/global-attributes"

/* git-lfs looks for more objects in lfs/ beside each alternate, so each has a directory. */
static char *store_inside(const struct worktree *worktree, size_t index, const char *name)
{
    return xasprintf(MANIFEST_RUNTIME "/git/%s%zu/%s", worktree->top ? worktree->id : "", index,
                     name);
}

static int write_config(const struct worktree *worktree, struct error *err)
{
    const struct settings *settings = &worktree->cache.settings;
    CLEANUP(string_free) char *attributes = path_join(private_inside(worktree), GLOBAL_ATTRIBUTES);
    CLEANUP(buf_done) struct buf config = {0};
    buf_add_text(&config, "# Writ rewrites this file before each run.\n");
    settings_format_core(&config, settings);
    config_format(&config, "core.bare", "false");
    config_format(&config, "core.attributesfile", attributes);
    config_format(&config, "gc.auto", "0");
    config_format(&config, "maintenance.auto", "false");
    buf_add_text(&config, settings->config);
    CLEANUP(string_free) char *hooks_path = kept_config_format(worktree, &config);
    config_format(&config, "include.path", LEFT_OUT_CONFIG);
    config_format(&config, "include.path", RELAY_HOOKS_CONFIG);
    if (relay_hooks_install(worktree, hooks_path, err) < 0 ||
        beneath_write(worktree->private_fd, "config", buf_span(&config), err) < 0)
        return -1;
    relay_hooks_date_config(worktree, hooks_path);
    return 0;
}

static int write_covers(const struct worktree *worktree, struct error *err)
{
    CLEANUP(string_free) char *gitfile = xasprintf("gitdir: %s\n", private_inside(worktree));
    if (state_write_mounted(worktree, "cover-gitfile", gitfile, err) < 0)
        return -1;
    return state_write_mounted(worktree, "cover-alternates", "", err);
}

static int write_all(const struct worktree *worktree, struct error *err)
{
    const struct settings *settings = &worktree->cache.settings;
    int top = worktree->private_fd;
    CLEANUP(buf_done) struct buf alternates = {0};
    for (size_t i = 0; i < settings->object_stores.count; i++) {
        CLEANUP(string_free) char *line = store_inside(worktree, i, "objects\n");
        buf_add_text(&alternates, line);
    }
    beneath_remove(top, "commondir");
    if (beneath_make_directory(top, "refs/heads", err) < 0 ||
        beneath_make_directory(top, "objects/pack", err) < 0 ||
        beneath_write(top, PRIVATE_ALTERNATES, buf_span(&alternates), err) < 0 ||
        private_copy_as(settings->attributes_file, top, GLOBAL_ATTRIBUTES, err) < 0 ||
        private_copy(worktree->common, "info/attributes", top, err) < 0 ||
        write_config(worktree, err) < 0)
        return -1;
    return left_out_write(worktree, true, err);
}

static char *stamp_installed(const struct worktree *worktree)
{
    static const char *const watched[] = {"config",          "commondir",     LEFT_OUT_RULES,
                                          LEFT_OUT_PATTERNS, LEFT_OUT_CONFIG, PRIVATE_ALTERNATES};
    struct stamp stamp;
    stamp_start(&stamp);
    stamp_add_text(&stamp, worktree->cache.settings.stamp);
    stamp_add_text(&stamp, private_inside(worktree));
    stamp_add_private(&stamp, worktree->state_fd, "cover-gitfile");
    stamp_add_private(&stamp, worktree->state_fd, "cover-alternates");
    stamp_add_list(&stamp, &worktree->record.hidden);
    stamp_add_list(&stamp, &worktree->record.layered);
    stamp_add_text(&stamp, left_out_is_sparse(worktree) ? "sparse" : NULL);
    stamp_add_text(&stamp, beneath_has(worktree->private_fd, "refs") ? "refs" : NULL);
    for (size_t i = 0; i < COUNT(watched); i++)
        stamp_add_private(&stamp, worktree->private_fd, watched[i]);
    relay_hooks_stamp(worktree, &stamp);
    return stamp_finish(&stamp);
}

int private_install(struct worktree *worktree, bool alone, struct error *err)
{
    CLEANUP(string_free) char *before = stamp_installed(worktree);
    if (worktree->cache.settings.stamp && optional_equal(before, worktree->cache.installed_stamp))
        return 0;
    if (write_covers(worktree, err) < 0)
        return -1;
    if (!alone)
        return left_out_write(worktree, false, err);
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

void private_mount_objects(const struct worktree *worktree, struct manifest *manifest)
{
    const struct strings *stores = &worktree->cache.settings.object_stores;
    for (size_t i = 0; i < stores->count; i++) {
        CLEANUP(string_free) char *path = store_inside(worktree, i, "objects");
        manifest_add(manifest, MOUNT_READ, path, stores->items[i]);
        CLEANUP(string_free) char *list = path_join(path, "info/alternates");
        CLEANUP(string_free) char *cover = path_join(worktree->layout.state, "cover-alternates");
        if (checkout_has(stores->items[i], "info/alternates"))
            manifest_add(manifest, MOUNT_READ, list, cover);
    }
}

int private_mount(const struct worktree *worktree, struct manifest *manifest, struct error *err)
{
    const struct settings *settings = &worktree->cache.settings;
    CLEANUP(string_free) char *entry = path_join(worktree->layout.root, ".git");
    const char *inside = private_inside(worktree);
    manifest_add(manifest, MOUNT_WRITE, inside, worktree->private);
    strings_adopt(&manifest->signposts, path_join(inside, PRIVATE_ALTERNATES));
    if (strcmp(entry, inside) != 0 && (!worktree->module || worktree->module->root)) {
        /* `git reset --hard --recurse-submodules` writes a submodule's again. */
        const struct mount model = {worktree->module ? MOUNT_WRITE : MOUNT_READ,
                                    .guarded = worktree->module != NULL};
        CLEANUP(string_free) char *source = path_join(worktree->layout.state, "cover-gitfile");
        manifest_add_like(manifest, &model, entry, source);
        strings_add(&manifest->signposts, entry);
    }

    if (hooks_mount(worktree, manifest, err) < 0)
        return -1;
    relay_hooks_mount(worktree, manifest);
    private_mount_objects(worktree, manifest);
    for (size_t i = 0; i < settings->object_stores.count; i++) {
        CLEANUP(string_free) char *lfs = store_inside(worktree, i, "lfs/objects");
        CLEANUP(string_free)
        char *source = i == 0
                           ? xstrdup(settings->lfs_objects)
                           : checkout_resolve(settings->object_stores.items[i], "../lfs/objects");
        if (checkout_has(source, "."))
            manifest_add(manifest, MOUNT_READ, lfs, source);
    }
    return 0;
}
