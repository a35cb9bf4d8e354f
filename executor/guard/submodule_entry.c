#include "executor/guard/submodule_entry.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "executor/guard/permit.h"
#include "git/repo/optional.h"
#include "jail/shared/mount_api.h"

int submodule_entry_remove(struct guard *guard, const struct file_change *change)
{
    const struct worktree *worktree = guard->origins->worktree;
    const struct worktree_layout *layout = worktree_layout(worktree);
    const char *path = change->location->path;
    CLEANUP(string_free) char *directory = path_parent(path);
    if (strcmp(path_name(path), ".git") != 0 || !worktree_submodule_admin(worktree, directory))
        return 0;
    if (optional_equal(layout->root, layout->main))
        return permit_refuse(guard, path, "the main checkout's submodules are yours to remove");
    int result = permit_write(guard, change->call, directory, NULL);
    if (result != 0)
        return result;
    CLEANUP(fd_close) int parent = open_without_links(AT_FDCWD, directory);
    return unlinkat(parent, ".git", 0) < 0 ? errno : CALL_DONE;
}
