/* The status of a worktree, each time under its lock. */
#include "git/manage/manage.h"
#include "git/manage/submodule_work.h"

static int status_locked(struct worktree *worktree, void *out, struct error *err)
{
    return status_with_submodules(worktree, out, err);
}

static int compare_locked(struct worktree *worktree, void *out, struct error *err)
{
    if (status_with_submodules(worktree, out, err) == 0)
        return status_compare(worktree, out, err);
    struct error second;
    if (((struct worktree_status *)out)->head.commit)
        (void)!status_compare(worktree, out, &second);
    return -1;
}

static int heads_locked(struct worktree *worktree, void *out, struct error *err)
{
    return status_find_heads(worktree, out, err);
}

int manage_heads(struct worktree *worktree, struct worktree_status *out, struct error *err)
{
    return worktree_locked(worktree, heads_locked, out, err);
}

int manage_status(struct worktree *worktree, struct worktree_status *out, struct error *err)
{
    return worktree_locked(worktree, status_locked, out, err);
}

int manage_compare(struct worktree *worktree, struct worktree_status *out, struct error *err)
{
    return worktree_locked(worktree, compare_locked, out, err);
}
