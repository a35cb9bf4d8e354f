#include "executor/workspace/huge_files.h"

#include <sys/param.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/home.h"
#include "base/path.h"
#include "base/system/reserve.h"
#include "executor/workspace/undo/origins.h"

/* A file is huge from this size on, or if it has a twentieth of its disk. */
#define HUGE_BYTES (256 << 20)
#define HUGE_FILES_A_DISK 20

struct walk {
    struct origins *origins;
    const char *root;
    int64_t huge_bytes;
    struct strings *dropped;
};

static void drop_below(const struct walk *walk, const char *directory)
{
    struct error told_by_salvage;
    CLEANUP(strings_done) struct strings names = {0};
    if (directory_list(directory, &names, &told_by_salvage) < 0)
        return;
    strings_sort_unique(&names);
    for (size_t i = 0; i < names.count; i++) {
        struct statx file;
        CLEANUP(string_free) char *path = path_join(directory, names.items[i]);
        if (strcmp(names.items[i], ".git") == 0 || !origins_stat(path, &file))
            continue;
        if (S_ISDIR(file.stx_mode))
            drop_below(walk, path);
        else if ((int64_t)file.stx_size >= walk->huge_bytes &&
                 made_by_run(&walk->origins->made, &file) &&
                 !origins_git_has(walk->origins, path, &file) && unlink(path) == 0)
            strings_add(walk->dropped, path_below(walk->root, path));
    }
}

int huge_files_drop(struct worktree *worktree, const char *writ_home, struct strings *out,
                    struct error *err)
{
    const char *root = worktree_layout(worktree)->root;
    CLEANUP(string_free) char *home = NULL;
    if (!disk_is_full(root))
        return 0;
    if (home_of_user(&home, err) < 0)
        return -1;
    CLEANUP(origins_free) struct origins *origins = origins_new(worktree, home, writ_home);
    int64_t huge_bytes = MIN(HUGE_BYTES, disk_bytes(root) / HUGE_FILES_A_DISK);
    drop_below(&(struct walk){origins, root, huge_bytes, out}, root);
    return 0;
}
