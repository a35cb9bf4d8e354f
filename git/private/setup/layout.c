#include "git/private/setup/layout.h"

#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "git/private/setup/settings.h"
#include "git/private/sync/index.h"

static void list_foreign(const struct worktree *worktree, struct strings *out)
{
    /* One entry stands for all of our own worktrees, those made during the run included. */
    CLEANUP(string_free) char *beside = xasprintf("%s" CHECKOUT_SUFFIX, worktree->repo);
    CLEANUP(string_free) char *ours = checkout_resolve("/", beside);
    strings_add(out, worktree->common);
    strings_add(out, ours);
    for (size_t i = 0; i < worktree->checkouts.count; i++) {
        const char *root = worktree->checkouts.items[i].root;
        if (strcmp(root, worktree->layout.root) != 0 &&
            (!path_below(ours, root) || path_below(worktree->layout.root, root)))
            strings_add(out, root);
    }
    strings_sort_unique(out);
}

int layout_update(struct worktree *worktree, struct error *err)
{
    if (settings_update(worktree, err) < 0 ||
        (!worktree->only_looks && index_survey(worktree, err) < 0))
        return -1;
    struct worktree_layout *layout = &worktree->layout;
    if (layout->foreign.count == 0)
        list_foreign(worktree, &layout->foreign);

    const struct cache *cache = &worktree->cache;
    strings_done(&layout->guarded);
    for (size_t i = 0; i < cache->settings.obeyed.count; i++)
        strings_adopt(&layout->guarded, path_join(layout->root, cache->settings.obeyed.items[i]));
    strings_add_all(&layout->guarded, &worktree->obeyed_in_modules);
    return 0;
}
