#include "git/manage/file_update.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "git/private/runners.h"
#include "git/private/sync/index.h"
#include "git/repo/beneath.h"
#include "git/repo/history.h"
#include "git/repo/optional.h"

/* The shortest start of `path` that is there and is no directory, else `path` if it is there. */
static char *find_occupant(int root, const char *path, bool *is_file_itself)
{
    for (const char *end = path;; end++) {
        end = strchrnul(end, '/');
        CLEANUP(string_free) char *start = xstrndup(path, (size_t)(end - path));
        struct stat status;
        if (!beneath_stat(root, start, &status))
            return NULL;
        *is_file_itself = !*end && (S_ISREG(status.st_mode) || S_ISLNK(status.st_mode));
        if (!*end || !S_ISDIR(status.st_mode))
            return TAKE(start);
    }
}

/*
 * Git would overwrite an ignored file without a word. Where the move adds a path, a file there goes
 * to `files`, to be compared, and anything untracked above or below it is an obstacle.
 */
static int look_at_additions(const struct worktree *worktree, const struct file_update *update,
                             struct buf *files, struct strings *obstacles, struct error *err)
{
    CLEANUP(fd_close) int root = open(worktree->layout.root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        return error_errno(err, "cannot open %s", worktree->layout.root);
    CLEANUP(strings_done) struct strings clashes = {0};
    for (size_t i = 0; i < update->moved.count; i++) {
        const struct change *change = &update->moved.items[i];
        bool is_file = false;
        CLEANUP(string_free)
        char *occupant =
            entry_is_absent(change->old) ? find_occupant(root, change->path, &is_file) : NULL;
        if (occupant && is_file)
            buf_add(files, occupant, strlen(occupant) + 1);
        else if (occupant && !entry_is_gitlink(change->new))
            strings_add(&clashes, occupant);
    }
    strings_sort_unique(&clashes);
    for (size_t i = 0; i < clashes.count; i++) {
        CLEANUP(buf_done) struct buf untracked = {0};
        if (git_run(&update->scratch.git,
                    GIT_ARGS("ls-files", "-z", "--others", "--", clashes.items[i]),
                    (struct git_io){.output = &untracked}, err) < 0)
            return -1;
        struct span rest = buf_span(&untracked);
        for (struct span path; span_next(&rest, '\0', &path);)
            strings_add_span(obstacles, path);
    }
    return 0;
}

/* Gives the index each path of `moved` as it is on disk. */
static int stage_files(const struct file_update *update, struct strings *obstacles,
                       bool *has_staged, struct error *err)
{
    const struct git *git = &update->scratch.git;
    CLEANUP(refs_done) struct refs moved = {0};
    changes_tabulate(&update->moved, &moved);
    CLEANUP(changes_done) struct changes dirty = {0};
    CLEANUP(buf_done) struct buf paths = {0};
    /* Looking into a submodule would start a git that obeys the submodule's own settings. */
    if (changes_read(git, GIT_ARGS("diff-files", CHANGES_OPTIONS, "--ignore-submodules=all"),
                     span_of(""), &dirty, err) < 0)
        return -1;
    CLEANUP(buf_done) struct buf deleted = {0};
    for (size_t i = 0; i < dirty.count; i++) {
        const struct change *change = &dirty.items[i];
        if (refs_get(&moved, change->path))
            buf_add(entry_is_absent(change->new) ? &deleted : &paths, change->path,
                    strlen(change->path) + 1);
    }
    if ((deleted.len > 0 &&
         git_run(git, GIT_ARGS("update-index", "--force-remove", "-z", "--stdin"),
                 (struct git_io){.input = buf_span(&deleted)}, err) < 0) ||
        look_at_additions(update->scratch.worktree, update, &paths, obstacles, err) < 0 ||
        (paths.len > 0 &&
         git_run(git, GIT_ARGS("update-index", "--add", "--replace", "-z", "--stdin"),
                 (struct git_io){.input = buf_span(&paths)}, err) < 0))
        return -1;
    *has_staged |= deleted.len > 0 || paths.len > 0;
    return 0;
}

/* Without `has_staged`, the index starts as `old`. */
static int snapshot(struct file_update *update, bool has_staged, struct strings *obstacles,
                    struct error *err)
{
    if (stage_files(update, obstacles, &has_staged, err) < 0)
        return -1;
    optional_set(&update->from, has_staged ? NULL : update->old);
    return has_staged ? git_ask(&update->scratch.git, GIT_ARGS("write-tree"), &update->from, err)
                      : 0;
}

int file_update_snapshot(struct file_update *update, struct strings *obstacles, struct error *err)
{
    return snapshot(update, true, obstacles, err);
}

/* The move replaces its paths in both indexes, so what is staged there must be in a file too. */
static int add_staged(const struct worktree *worktree, const struct git *host,
                      const struct file_update *update, struct changes *out, struct error *err)
{
    if (changes_staged(host, update->old, out, err) < 0)
        return -1;
    CLEANUP(head_done) struct head mine = {0};
    int top = worktree->private_fd;
    struct error ignored;
    if (!update->may_blend || !worktree->record.admin || !beneath_has(top, "index") ||
        refs_read_head(top, top, &mine, &ignored) < 0 ||
        !optional_equal(mine.commit, update->old) || index_is_copy(worktree))
        return 0;
    CLEANUP(git_done) struct git helper = {0};
    if (runner_helper(worktree, MOUNT_READ, &helper, err) < 0)
        return -1;
    return changes_staged(&helper, update->old, out, err);
}

/* Appends the paths of `local` that the move touches, unless it or `spare` has the same entry. */
static void add_overlap(const struct changes *local, const struct refs *moved,
                        const struct refs *spare, struct strings *obstacles)
{
    for (size_t i = 0; i < local->count; i++) {
        const struct change *change = &local->items[i];
        const char *arriving = refs_get(moved, change->path);
        if (arriving && !optional_equal(change->new, arriving) &&
            !optional_equal(change->new, refs_get(spare, change->path)))
            strings_add(obstacles, change->path);
    }
}

/* Files that git only doubted give the old tree again, which it takes no sandbox to see. */
static int list_local(const struct git *host, const struct file_update *update, struct changes *out,
                      struct error *err)
{
    CLEANUP(string_free) char *tree = NULL;
    if (optional_equal(update->from, update->old))
        return 0;
    if (history_tree_of(host, update->old, &tree, err) < 0)
        return -1;
    return optional_equal(update->from, tree)
               ? 0
               : changes_between(&update->scratch.git, update->old, update->from, out, err);
}

/* A filter that fails halfway through the files would leave some of them deleted. */
static int try_filters(const struct file_update *update, const struct changes *written,
                       struct error *err)
{
    const struct git *git = &update->scratch.git;
    CLEANUP(buf_done) struct buf files = {0};
    for (size_t i = 0; i < written->count; i++) {
        const struct change *change = &written->items[i];
        if (span_starts_with(span_of(change->new), "100"))
            buf_printf(&files, "%s %s%c", strchr(change->new, ' ') + 1, change->path, '\0');
    }
    return git_run(git, GIT_ARGS("cat-file", "--batch", "--filters", "-z"),
                   (struct git_io){.input = buf_span(&files)}, err);
}

int file_update_plan(const struct worktree *worktree, struct file_update *update,
                     struct strings *obstacles, struct error *err)
{
    const struct git *git = &update->scratch.git;
    CLEANUP(refs_done) struct refs moved = {0};
    CLEANUP(git_done) struct git host = {0};
    update->scratch.arriving = update->new;
    if (runner_host(worktree, &host, err) < 0)
        return -1;
    changes_start_ahead(&host, update->old, update->new);
    if (scratch_git_open(worktree, MOUNT_WRITE, update->old, &update->scratch, err) < 0 ||
        changes_between(&host, update->old, update->new, &update->moved, err) < 0)
        return -1;
    changes_tabulate(&update->moved, &moved);

    CLEANUP(changes_done) struct changes staged = {0};
    CLEANUP(changes_done) struct changes local = {0};
    CLEANUP(refs_done) struct refs blended = {0};
    if (add_staged(worktree, &host, update, &staged, err) < 0 ||
        snapshot(update, staged.count > 0, obstacles, err) < 0 ||
        list_local(&host, update, &local, err) < 0)
        return -1;
    bool has_local = local.count > 0;
    for (size_t i = 0; i < local.count; i++)
        update->meets_local |= refs_get(&moved, local.items[i].path) != NULL;
    if (update->may_blend)
        changes_tabulate(&local, &blended);
    add_overlap(&staged, &moved, &blended, obstacles);
    add_overlap(&local, &moved, &blended, obstacles);
    if (!has_local)
        update->to = xstrdup(update->new);
    else if (history_merge_trees(git, update->old, update->from, update->new, &update->to,
                                 obstacles, err))
        return -1;
    strings_sort_unique(obstacles);
    if (!update->to || obstacles->count > 0)
        return error_set(err, ERR_CONFLICT, "uncommitted work in %s is in the way",
                         worktree->layout.root);

    bool has_filters = worktree->cache.settings.filters.count > 0;
    CLEANUP(changes_done) struct changes written = {0};
    if (has_filters && has_local &&
        changes_between(git, update->from, update->to, &written, err) < 0)
        return -1;
    if (has_filters && try_filters(update, has_local ? &written : &update->moved, err) < 0)
        return error_wrap(err, "a filter does not work in the sandbox, so use git on the host");
    return git_run(git, GIT_ARGS("read-tree", "--dry-run", "-m", "-u", update->from, update->to),
                   (struct git_io){0}, err);
}

int file_update_apply(const struct file_update *update, struct error *err)
{
    return git_run(&update->scratch.git,
                   GIT_ARGS("read-tree", "-m", "-u", update->from, update->to), (struct git_io){0},
                   err);
}

void file_update_done(struct file_update *update)
{
    scratch_git_done(&update->scratch);
    changes_done(&update->moved);
    string_free(&update->from);
    string_free(&update->to);
}
