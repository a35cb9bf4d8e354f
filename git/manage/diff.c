/* What a worktree has changed since it left its base. */
#include "base/alloc.h"
#include "git/manage/manage.h"
#include "git/manage/scratch_git.h"
#include "git/manage/submodule_work.h"
#include "git/private/partial.h"
#include "git/private/runners.h"
#include "git/repo/history.h"
#include "git/repo/optional.h"

struct diff_request {
    enum diff_form form;
    bool all;
    struct buf *out;
};

static int diff_from_fork(const struct git *git, const char *base, const char *tip,
                          const char *tree, const struct diff_request *request, struct error *err)
{
    static const char *const forms[] = {
        [DIFF_PATCH] = "--patch", [DIFF_BINARY_PATCH] = "--binary", [DIFF_STAT] = "--stat"};
    CLEANUP(string_free) char *fork = NULL;
    if (history_fork_point(git, base, tip, &fork, err) < 0)
        return -1;
    return git_run(git,
                   GIT_ARGS("diff-tree", "-r", "--find-renames", "--ignore-submodules=none",
                            forms[request->form], fork, tree),
                   (struct git_io){.output = request->out}, err);
}

static int tell_submodule_work(const struct worktree *worktree, struct error *err)
{
    CLEANUP(status_done) struct worktree_status below = {0};
    CLEANUP(buf_done) struct buf work = {0};
    if (submodules_add_work(worktree, &below, err) < 0)
        return -1;
    status_describe(&below, &work);
    if (work.len > 0)
        state_notice(worktree, "the work in its submodules is left out%s", buf_text(&work));
    return 0;
}

static int diff_files(const struct worktree *worktree, const struct worktree_status *status,
                      const struct diff_request *request, struct error *err)
{
    CLEANUP(scratch_git_done) struct scratch_git scratch = {0};
    CLEANUP(string_free) char *tree = NULL;
    bool incomplete = false;
    if (scratch_git_open_working(worktree, status->head.commit, status->working, &scratch, err) <
            0 ||
        git_run(&scratch.git, GIT_ARGS("add", "--all", "--ignore-errors"),
                (struct git_io){.said_no = &incomplete}, err) < 0 ||
        git_ask(&scratch.git, GIT_ARGS("write-tree"), &tree, err) < 0)
        return -1;
    if (incomplete)
        state_notice(worktree, "git could not read some files of %s, and they are left out",
                     worktree->layout.root);

    /* Away from the files and the index, no .gitattributes can pass a text off as binary. */
    struct manifest *manifest = &scratch.git.manifest;
    optional_set(&manifest->directory, "/tmp");
    manifest_set_variable(manifest, "GIT_WORK_TREE", "/tmp");
    manifest_set_variable(manifest, "GIT_INDEX_FILE", "/tmp/none");
    return diff_from_fork(&scratch.git, status->base.commit, status->working, tree, request, err);
}

static int diff_locked(struct worktree *worktree, void *argument, struct error *err)
{
    const struct diff_request *request = argument;
    CLEANUP(status_done) struct worktree_status status = {0};
    if (status_find_heads(worktree, &status, err) < 0 || status_require_base(&status, err) < 0)
        return -1;
    if (request->all && worktree_kind(worktree) != WORKTREE_LINKED)
        return error_set(err, ERR_CONFLICT, "its files are missing from %s", worktree->layout.root);
    if (partial_fetch_between(worktree, status.base.commit, status.head.commit, err) < 0)
        state_notice(worktree, "%s", err->message);
    if (request->all && tell_submodule_work(worktree, err) < 0)
        return -1;
    if (request->all && !status_is_known_clean(worktree, &status))
        return diff_files(worktree, &status, request, err);
    CLEANUP(git_done) struct git git = {0};
    if (runner_quarantine(worktree, &git, err) < 0)
        return -1;
    const char *tip = status.head.commit;
    return diff_from_fork(&git, status.base.commit, tip, tip, request, err);
}

int manage_diff(struct worktree *worktree, enum diff_form form, bool all, struct buf *out,
                struct error *err)
{
    return worktree_locked(worktree, diff_locked, &(struct diff_request){form, all, out}, err);
}
