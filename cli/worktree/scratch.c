#include "cli/worktree/scratch.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "executor/workspace/inherit/snapshots.h"

/* Not among the repository's snapshots, where `writ gc` would remove a lock that is held. */
static char *path_of(const struct repo_context *repository, const char *name, const char *ending)
{
    CLEANUP(string_free) char *store = snapshots_of(repository->writ_home, repository->path);
    return xconcat(repository->writ_home, "/scratch/", path_name(store), "/", name, ending);
}

int scratch_lock_path(const struct repo_context *repository, const char *name, char **out,
                      struct error *err)
{
    *out = path_of(repository, name, ".lock");
    CLEANUP(string_free) char *directory = path_parent(*out);
    return directory_make(directory, err);
}

static bool is_claimed(const struct repo_context *repository, const char *name)
{
    CLEANUP(string_free) char *path = path_of(repository, name, ".claim");
    return checkout_has("/", path);
}

/* The first use makes sure that no worktree of the user's has the name, since ours is removed. */
static int claim(const struct repo_context *repository, const char *name, struct error *err)
{
    CLEANUP(string_free) char *path = path_of(repository, name, ".claim");
    CLEANUP(checkouts_done) struct checkouts all = {0};
    if (is_claimed(repository, name))
        return 0;
    if (checkouts_read(repository->path, &all, err) < 0)
        return -1;
    if (checkouts_find(&all, name))
        return error_set(err, ERR_CONFLICT,
                         "Writ needs the name %s, which a worktree has; keep its work, and run: "
                         "writ worktree rm %s",
                         name, name);
    return file_replace(path, span_of(""), FILE_DURABLE, err);
}

static int discard(const struct repo_context *repository, const char *name, struct error *err)
{
    CLEANUP(worktree_close) struct worktree *scratch = NULL;
    if (repo_open_worktree(repository, name, &scratch, err) < 0)
        return err->code == ERR_NOT_FOUND ? 0 : -1;
    return manage_discard(scratch, err);
}

/* An earlier holder of the lock may have been killed, and left the worktree or only its branch. */
int scratch_open(const struct repo_context *repository, const char *name, const char *commit,
                 struct worktree **out, struct error *err)
{
    struct worktree_options leftover = repo_worktree_options(repository, name);
    leftover.is_for_writ = true;
    struct worktree_options fresh = leftover;
    fresh.from = commit;
    if (claim(repository, name, err) < 0 || discard(repository, name, err) < 0)
        return -1;
    if (worktree_open(&fresh, out, err) == 0)
        return 0;
    if (err->code != ERR_CONFLICT || worktree_open(&leftover, out, err) < 0)
        return -1;
    worktree_close(out);
    return discard(repository, name, err) < 0 ? -1 : worktree_open(&fresh, out, err);
}

void scratch_remove(const struct repo_context *repository, const char *name)
{
    struct error err;
    if (is_claimed(repository, name) && discard(repository, name, &err) < 0)
        text_print(stderr, "writ: warning: the worktree %s stays: %s\n", name, err.message);
}
