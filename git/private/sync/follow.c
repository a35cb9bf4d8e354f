#include "git/private/sync/follow.h"

#include "base/alloc.h"
#include "base/file.h"
#include "git/private/private.h"
#include "git/private/runners.h"
#include "git/private/sync/index.h"
#include "git/private/sync/mirror.h"
#include "git/private/sync/pins.h"
#include "git/private/sync/staging.h"
#include "git/repo/beneath.h"
#include "git/repo/optional.h"
#include "git/repo/real_refs.h"

static int point_head(const struct worktree *worktree, const char *branch, const char *commit,
                      struct error *err)
{
    CLEANUP(string_free) char *value = branch ? xasprintf("ref: %s", branch) : xstrdup(commit);
    return mirror_write(worktree, "HEAD", value, err);
}

/* Gives the old branch and the new their real values. */
static int move_branches(const struct worktree *worktree, const struct head *real,
                         struct error *err)
{
    const struct record *record = &worktree->record;
    CLEANUP(refs_done) struct refs wanted = {0};
    CLEANUP(refs_done) struct refs expected = {0};
    CLEANUP(string_free) char *left_at = NULL;
    if (real->branch)
        refs_add(&wanted, real->branch, real->commit ? real->commit : "");
    if (record->branch) {
        if (real_refs_resolve(&worktree->checkouts, record->branch, &left_at, err) < 0)
            return -1;
        refs_add(&wanted, record->branch, left_at ? left_at : "");
        refs_add(&expected, record->branch, record->synced ? record->synced : "");
    }
    if (refs_read_packed(worktree->state_fd, MIRROR_SHOWN, &expected, err) < 0)
        return -1;
    refs_sort(&wanted);
    refs_sort(&expected);
    return mirror_set(worktree, &wanted, &expected, real->branch, err);
}

static int adopt_branch(struct worktree *worktree, const struct head *real, struct error *err)
{
    if (real->commit && !worktree->top) {
        CLEANUP(git_done) struct git host = {0};
        CLEANUP(buf_done) struct buf command = {0};
        pins_format_synced(&command, worktree, real->commit);
        if (runner_host(worktree, &host, err) < 0 ||
            git_run(&host, GIT_ARGS("update-ref", "--stdin"),
                    (struct git_io){.input = buf_span(&command)}, err) < 0)
            return -1;
    }
    if (move_branches(worktree, real, err) < 0)
        return -1;
    optional_set(&worktree->record.branch, real->branch);
    optional_set(&worktree->record.synced, real->commit);
    state_remember(worktree, &worktree->cache.refs_stamp, NULL);
    return 0;
}

static int seed(struct worktree *worktree, const struct head *real, struct error *err)
{
    CLEANUP(changes_done) struct changes unused = {0};
    if (index_seed(worktree, err) < 0 ||
        staging_take(worktree, real->commit, &unused, &unused, err) < 0 ||
        adopt_branch(worktree, real, err) < 0)
        return -1;
    return point_head(worktree, real->branch, real->commit, err);
}

/* Takes the private index from the commit `from` to `to`, and shows the host's staging if asked. */
static int move_index(struct worktree *worktree, const char *from, const char *to, bool restage,
                      struct error *err)
{
    CLEANUP(changes_done) struct changes undone = {0};
    CLEANUP(changes_done) struct changes moved = {0};
    CLEANUP(changes_done) struct changes fresh = {0};
    if (restage && staging_take(worktree, to, &undone, &fresh, err) < 0)
        return -1;
    bool moves = !optional_equal(from, to);
    if (!moves && undone.count == 0 && fresh.count == 0)
        return 0;
    CLEANUP(git_done) struct git helper = {0};
    if (runner_helper(worktree, MOUNT_WRITE, &helper, err) < 0)
        return -1;
    if ((moves && changes_between(&helper, from, to, &moved, err) < 0) ||
        index_apply(worktree, &helper, &undone, err) < 0 ||
        index_apply(worktree, &helper, &moved, err) < 0 ||
        index_apply(worktree, &helper, &fresh, err) < 0)
        return index_start_over(worktree, err);
    return 0;
}

/* Reads the private HEAD, after putting back whatever a command has deleted. */
static int mend(struct worktree *worktree, struct head *mine, struct error *err)
{
    const struct record *record = &worktree->record;
    int top = worktree->private_fd;
    if (refs_read_head(top, top, mine, err) < 0) {
        if (err->code != ERR_NOT_FOUND ||
            point_head(worktree, record->branch, record->synced, err) < 0 ||
            refs_read_head(top, top, mine, err) < 0)
            return -1;
        beneath_remove(worktree->state_fd, MIRROR_SHOWN);
        state_remember(worktree, &worktree->cache.refs_stamp, NULL);
        state_remember(worktree, &worktree->cache.shallow_stamp, NULL);
    }
    if (!mine->commit && record->synced && optional_equal(mine->branch, record->branch)) {
        optional_set(&mine->commit, record->synced);
        if (mirror_write(worktree, record->branch, record->synced, err) < 0)
            return -1;
    }
    struct stat index;
    if (!mine->commit || (beneath_stat(top, "index", &index) && S_ISREG(index.st_mode)))
        return 0;
    return index_seed(worktree, err) < 0
               ? -1
               : move_index(worktree, record->synced, mine->commit, false, err);
}

static bool is_busy(const struct worktree *worktree)
{
    for (const char *const *name = GIT_ARGS("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"); *name;
         name++)
        if (beneath_has(worktree->private_fd, *name))
            return true;
    return private_is_rebasing(worktree);
}

/* The host has moved or switched the branch. */
static int follow_branch(struct worktree *worktree, const struct head *mine,
                         const struct head *real, struct error *err)
{
    const struct record *record = &worktree->record;
    bool switched = !optional_equal(real->branch, record->branch);
    if (!switched && !optional_equal(mine->branch, record->branch))
        return adopt_branch(worktree, real, err);

    /* After a move that left the real index alone, showing it would stage the move's reversal. */
    if (move_index(worktree, mine->commit, real->commit, staging_is_stale(worktree), err) < 0)
        return -1;
    if (!mine->branch && !optional_equal(mine->commit, record->synced) &&
        !optional_equal(mine->commit, real->commit) &&
        mirror_keep(worktree, "HEAD", mine->commit, err) < 0)
        return -1;
    if (adopt_branch(worktree, real, err) < 0)
        return -1;
    return point_head(worktree, real->branch, real->commit, err);
}

/* A reset can leave the real index as it was, and must still drop what a worker has staged. */
static bool was_reset(const struct worktree *worktree)
{
    struct stat reset;
    struct stat index;
    struct error ignored;
    CLEANUP(fd_close) int real = real_refs_open(&worktree->checkouts, worktree->admin, &ignored);
    if (real < 0 || !beneath_stat(real, "ORIG_HEAD", &reset) ||
        !beneath_stat(worktree->private_fd, "index", &index))
        return false;
    return reset.st_mtime != index.st_ctime ? reset.st_mtime > index.st_ctime
                                            : reset.st_mtim.tv_nsec > index.st_ctim.tv_nsec;
}

/* Gives 1 if the record has changed. */
static int catch_up(struct worktree *worktree, const struct head *real, struct error *err)
{
    const struct record *record = &worktree->record;
    CLEANUP(head_done) struct head mine = {0};
    if (mend(worktree, &mine, err) < 0)
        return -1;
    bool moved = !optional_equal(real->branch, record->branch) ||
                 !optional_equal(real->commit, record->synced);
    if (!moved && optional_equal(mine.branch, real->branch) &&
        optional_equal(mine.commit, real->commit) && was_reset(worktree) && !is_busy(worktree))
        return seed(worktree, real, err) < 0 ? -1 : 1;
    if ((!moved && !staging_is_stale(worktree)) || is_busy(worktree))
        return !optional_equal(record->admin, worktree->admin);
    pins_update(worktree);
    int result = moved ? follow_branch(worktree, &mine, real, err)
                       : move_index(worktree, real->commit, real->commit, true, err);
    return result < 0 ? -1 : 1;
}

int follow_host(struct worktree *worktree, struct error *err)
{
    struct record *record = &worktree->record;
    CLEANUP(head_done) struct head real = {0};
    if (index_survey(worktree, err) < 0 ||
        real_refs_head(&worktree->checkouts, worktree->admin, &real, err) < 0)
        return -1;
    int changed =
        record->admin ? catch_up(worktree, &real, err) : (seed(worktree, &real, err) < 0 ? -1 : 1);
    if (changed <= 0)
        return changed;
    optional_set(&record->admin, worktree->admin);
    return record_save(worktree->layout.state, record, err);
}
