#include "executor/workspace/huge_files.h"

#include <fts.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/home.h"
#include "base/path.h"
#include "base/system/reserve.h"
#include "executor/workspace/origins/origins.h"

/* A file is huge from this size on, or if it has a twentieth of its disk. */
#define HUGE_BYTES (256 << 20)
#define HUGE_FILES_A_DISK 20

static bool is_dispensable(struct origins *origins, const char *path)
{
    struct statx file;
    return origins_stat(path, &file) && made_by_run(&origins->made, &file) &&
           !origins_git_has(origins, path, &file);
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
    FTS *walk = fts_open((char *[]){(char *)root, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!walk)
        return error_errno(err, "cannot look through %s", root);
    for (FTSENT *entry; (entry = fts_read(walk));) {
        if (strcmp(entry->fts_name, ".git") == 0)
            fts_set(walk, entry, FTS_SKIP);
        else if (entry->fts_info == FTS_F && entry->fts_statp->st_size >= huge_bytes &&
                 is_dispensable(origins, entry->fts_path) && unlink(entry->fts_path) == 0)
            strings_add(out, path_below(root, entry->fts_path));
    }
    fts_close(walk);
    strings_sort_unique(out);
    return 0;
}
