#include "executor/manifest/aliases.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "executor/manifest/restate.h"

/* Beyond this many, a frame's links would slow every run. */
#define MAX_LINKS 2000

static bool can_be_link(const struct manifest *manifest, const char *alias, const char *root)
{
    CLEANUP(string_free) char *parent = path_parent(alias);
    const struct mount *outer = manifest_find(manifest, manifest->mount_count, parent);
    return !path_below(alias, root) && !manifest_has_mount_below(manifest, alias) &&
           (!outer || !mount_is_bound(outer) || mount_is_moved(outer));
}

void aliases_frame(struct manifest *manifest, const struct strings *aliases, const char *root)
{
    for (size_t i = 0; i < aliases->count; i++) {
        struct stat status;
        if (!can_be_link(manifest, aliases->items[i], root) &&
            lstat(aliases->items[i], &status) == 0 && S_ISDIR(status.st_mode))
            manifest_add(manifest, MOUNT_FRAME, aliases->items[i], NULL);
    }
}

/* The alias's own names too, since the worktree may yet get them. */
static void link_entries(struct manifest *manifest, const char *directory, const char *target)
{
    struct error ignored;
    CLEANUP(strings_done) struct strings names = {0};
    (void)!directory_list(directory, &names, &ignored);
    (void)!directory_list(target, &names, &ignored);
    strings_sort_unique(&names);
    for (size_t i = 0; i < names.count && i < MAX_LINKS; i++) {
        CLEANUP(string_free) char *path = path_join(directory, names.items[i]);
        CLEANUP(string_free) char *text = path_join(target, names.items[i]);
        if (!manifest_has_mount_below(manifest, path))
            manifest_add(manifest, MOUNT_LINK, path, text);
    }
}

void aliases_link(struct manifest *manifest, const struct strings *aliases, const char *root)
{
    for (size_t i = 0; i < aliases->count; i++) {
        const char *alias = aliases->items[i];
        const struct mount *found = manifest_find(manifest, manifest->mount_count, alias);
        if (can_be_link(manifest, alias, root))
            manifest_add(manifest, MOUNT_LINK, alias, root);
        else if (found && found->kind == MOUNT_FRAME && strcmp(found->path, alias) == 0)
            link_entries(manifest, alias, root);
    }
}

void aliases_restate_variables(struct manifest *manifest, const struct strings *aliases,
                               const char *root)
{
    for (size_t i = 0; i < manifest->environment.count && aliases->count > 0; i++) {
        struct buf entry = {0};
        restate(&(struct restatement){aliases, root}, span_of(manifest->environment.items[i]),
                &entry);
        free(manifest->environment.items[i]);
        manifest->environment.items[i] = buf_take(&entry);
    }
}
