#include "git/private/setup/prepare.h"

#include <string.h>

#include "base/path.h"
#include "git/private/left_out.h"
#include "git/private/partial.h"
#include "git/private/private.h"
#include "git/private/sync/follow.h"
#include "git/private/sync/index.h"
#include "git/private/sync/mirror.h"

/*
 * Appends the `.git` of each submodule directly in `holder` that its index no longer lists, from
 * its root. No run can remove one, so git inside has to ignore it.
 */
static void list_dropped_submodules(const struct worktree *top, const struct worktree *holder,
                                    struct strings *out)
{
    for (size_t i = 0; i < top->modules.count; i++) {
        const char *root = top->modules.items[i].root;
        if (!root || modules_around(&top->modules, root) != holder->module)
            continue;
        const char *path = path_below(holder->layout.root, root);
        if (!strings_sorted_contain(&holder->cache.gitlinks, path))
            strings_adopt(out, path_join(path, ".git"));
    }
}

/* Live runs share one index, so what any of them lists stays. True if the list has changed. */
static bool replace_list(struct strings *recorded, struct strings *wanted, bool alone)
{
    if (!alone)
        strings_add_all(wanted, recorded);
    strings_sort_unique(wanted);
    bool same = wanted->count == recorded->count;
    for (size_t i = 0; same && i < wanted->count; i++)
        same = strcmp(wanted->items[i], recorded->items[i]) == 0;
    strings_done(recorded);
    strings_add_all(recorded, wanted);
    return !same;
}

static int record_view(struct worktree *worktree, const struct worktree_view *view, bool alone,
                       struct error *err)
{
    struct record *record = &worktree->record;
    CLEANUP(strings_done) struct strings hidden = {0};
    CLEANUP(strings_done) struct strings layered = {0};
    strings_add_all(&hidden, view->hidden);
    strings_add_all(&hidden, view->frozen);
    strings_add_all(&layered, view->layered);
    list_dropped_submodules(worktree->top ? worktree->top : worktree, worktree, &layered);
    bool changed = replace_list(&record->hidden, &hidden, alone);
    changed |= replace_list(&record->layered, &layered, true);
    return changed ? record_save(worktree->layout.state, record, err) : 0;
}

int private_prepare(struct worktree *worktree, const struct worktree_view *view,
                    enum company company, struct manifest *manifest, struct error *err)
{
    bool alone = company == COMPANY_NONE || !worktree->record.admin;
    if (record_view(worktree, view, alone, err) < 0 || private_install(worktree, alone, err) < 0)
        return -1;
    if ((alone && private_sweep_locks(worktree, err) < 0) ||
        ((alone || company == COMPANY_COMMANDS) && follow_host(worktree, err) < 0))
        return -1;
    if (!worktree->top)
        partial_follow_base(worktree);
    bool was_sparse = left_out_is_sparse(worktree);
    if (mirror_update(worktree, err) < 0 || index_hide(worktree, alone, err) < 0 ||
        (left_out_is_sparse(worktree) != was_sparse && private_install(worktree, alone, err) < 0))
        return -1;
    return private_mount(worktree, manifest, err);
}
