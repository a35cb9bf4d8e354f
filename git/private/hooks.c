#include "git/private/hooks.h"

#include <limits.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"

char *hooks_link_target(const char *directory, const char *name)
{
    CLEANUP(string_free) char *path = path_join(directory, name);
    char text[PATH_MAX];
    ssize_t len = readlink(path, text, sizeof(text) - 1);
    if (len < 0)
        return NULL;
    text[len] = '\0';
    CLEANUP(string_free) char *target = text[0] == '/' ? xstrdup(text) : path_join(directory, text);
    return path_normalize(target);
}

const char *hooks_place_in_tree(const struct worktree *worktree, const char *path)
{
    const char *root =
        path_below(worktree->layout.root, path) ? worktree->layout.root : worktree->layout.main;
    const char *relative = root ? path_below(root, path) : NULL;
    if (!relative || (path_below(root, worktree->common) && path_below(worktree->common, path)))
        return NULL;
    return relative[0] && !path_below(".git", relative) ? relative : NULL;
}

static void mount_one(const struct worktree *worktree, const char *inside, const char *name,
                      struct manifest *manifest)
{
    const char *directory = worktree->cache.settings.hooks;
    CLEANUP(string_free) char *path = path_join(inside, name);
    CLEANUP(string_free) char *target = hooks_link_target(directory, name);
    const char *relative = target ? hooks_place_in_tree(worktree, target) : NULL;
    CLEANUP(string_free)
    char *source =
        relative ? path_join(worktree->layout.root, relative) : checkout_resolve(directory, name);
    if (relative || access(source, F_OK) == 0)
        manifest_add(manifest, relative ? MOUNT_LINK : MOUNT_READ, path, source);
}

int hooks_mount(const struct worktree *worktree, struct manifest *manifest, struct error *err)
{
    const struct settings *settings = &worktree->cache.settings;
    CLEANUP(string_free) char *inside = path_join(private_inside(worktree), "hooks");
    if (!settings->hooks)
        return 0;
    if (!settings->hooks_have_links) {
        manifest_add(manifest, MOUNT_READ, inside, settings->hooks);
        return 0;
    }
    /* Inside, the links would dangle, and git would skip those hooks without a word. */
    CLEANUP(strings_done) struct strings names = {0};
    if (directory_list(settings->hooks, &names, err) < 0)
        return -1;
    manifest_add(manifest, MOUNT_FRAME, inside, NULL);
    for (size_t i = 0; i < names.count; i++)
        mount_one(worktree, inside, names.items[i], manifest);
    return 0;
}
