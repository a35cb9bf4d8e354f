#include "git/manage/commit_hooks.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "git/repo/beneath.h"

#define HOOK_MAX_BYTES ((size_t)64 << 20)
#define MESSAGE "\"${TMPDIR:-/tmp}/COMMIT_EDITMSG\""
#define RUN_HOOK " && git hook run --ignore-missing "

bool commit_hooks_exist(const struct worktree *worktree)
{
    const struct settings *settings = &worktree->cache.settings;
    CLEANUP(string_free)
    char *directory = settings->hooks_path
                          ? checkout_resolve(worktree->layout.root, settings->hooks_path)
                          : xstrdup_optional(settings->hooks);
    bool found = settings->hook_names.count > 0;
    for (const char *const *name = LIST("pre-commit", "pre-merge-commit", "commit-msg");
         directory && *name; name++) {
        CLEANUP(string_free) char *path = path_join(directory, *name);
        found |= access(path, X_OK) == 0;
    }
    return found;
}

static int lend_file(int from, int to, const char *path, struct error *err)
{
    struct stat status;
    CLEANUP(buf_done) struct buf text = {0};
    if (beneath_has(to, path) || fstatat(from, path, &status, 0) < 0 || !S_ISREG(status.st_mode))
        return 0;
    CLEANUP(fd_close) int file = openat(from, path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return error_errno(err, "cannot read the hook %s", path);
    if (fd_read_all(file, HOOK_MAX_BYTES, &text, err) < 0 ||
        beneath_write(to, path, buf_span(&text), err) < 0)
        return error_wrap(err, "the hook %s", path);
    return fchmodat(to, path, status.st_mode & 0755, 0) < 0
               ? error_errno(err, "cannot copy the hook %s", path)
               : 0;
}

/* Hooks that an installer has made among the files, such as Husky's in .husky/_, are in no commit.
 */
static int lend_installed(const struct worktree *scratch, const char *checkout, struct error *err)
{
    const char *directory = scratch->cache.settings.hooks_path;
    if (!directory || directory[0] == '/')
        return 0;
    CLEANUP(string_free) char *source = path_join(checkout, directory);
    CLEANUP(strings_done) struct strings names = {0};
    CLEANUP(fd_close) int from = open(checkout, O_PATH | O_DIRECTORY | O_CLOEXEC);
    CLEANUP(fd_close) int to = open(scratch->layout.root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (from < 0 || to < 0)
        return error_errno(err, "cannot copy the hooks in %s", source);
    if (directory_list(source, &names, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        CLEANUP(string_free) char *path = path_join(directory, names.items[i]);
        if (lend_file(from, to, path, err) < 0)
            return -1;
    }
    return 0;
}

/* pre-commit runs on every merge, since a worker can commit with --no-verify. */
int commit_hooks_prepare(const struct worktree *scratch, const struct candidate *candidate,
                         char **line, struct error *err)
{
    const struct branch_move *move = candidate->move;
    if (lend_installed(scratch, candidate->hooked_checkout, err) < 0)
        return -1;
    struct buf text = {0};
    buf_printf(&text, "git log -1 --format=%%B >" MESSAGE " && git update-ref --no-deref HEAD %s",
               move->old);
    buf_add_text(&text, RUN_HOOK "pre-commit");
    if (move->kind == MOVE_MERGE)
        buf_add_text(&text, RUN_HOOK "pre-merge-commit");
    if (move->kind != MOVE_FAST_FORWARD)
        buf_add_text(&text, RUN_HOOK "commit-msg -- " MESSAGE);
    *line = buf_take(&text);
    return 0;
}
