#include "git/private/base_branch.h"

#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "git/repo/optional.h"
#include "git/repo/real_refs.h"

#define BASE_FILE "writ-base"

int base_branch_record(const struct checkouts *all, const char *admin, const char *chosen,
                       struct error *err)
{
    const char *common = all->items[0].admin;
    if (strcmp(common, admin) == 0 || checkout_has(admin, BASE_FILE))
        return 0;
    CLEANUP(string_free) char *branch = chosen ? xstrdup(chosen) : checkout_branch(all, common);
    CLEANUP(string_free) char *line = xasprintf("%s\n", branch ? branch : "");
    CLEANUP(string_free) char *path = path_join(admin, BASE_FILE);
    return file_replace(path, span_of(line), FILE_CACHED, err);
}

int base_branch_find(const struct worktree *worktree, struct head *out, struct error *err)
{
    CLEANUP(string_free) char *recorded = checkout_read_line(worktree->admin, BASE_FILE, "");
    const char *const candidates[] = {recorded, REFS_BRANCHES "main", REFS_BRANCHES "master"};
    for (size_t i = 0; i < COUNT(candidates); i++) {
        if (!candidates[i] || optional_equal(candidates[i], worktree->record.branch))
            continue;
        if (real_refs_resolve(&worktree->checkouts, candidates[i], &out->commit, err) < 0)
            return -1;
        if (out->commit) {
            out->branch = xstrdup(candidates[i]);
            break;
        }
    }
    return 0;
}
