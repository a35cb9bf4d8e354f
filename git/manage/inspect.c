/* The upkeep that changes nothing. */
#include "base/alloc.h"
#include "git/manage/scratch_git.h"
#include "git/manage/submodule_work.h"
#include "git/manage/upkeep.h"
#include "git/private/partial.h"
#include "git/private/runners.h"
#include "git/repo/history.h"
#include "git/repo/optional.h"

static int survey_locked(struct worktree *worktree, void *out, struct error *err)
{
    return standing_survey(worktree, out, err);
}

static int compare_locked(struct worktree *worktree, void *out, struct error *err)
{
    if (standing_survey(worktree, out, err) == 0)
        return standing_compare(worktree, out, err);
    struct error second;
    if (((struct standing *)out)->head.commit)
        (void)!standing_compare(worktree, out, &second);
    return -1;
}

static int locate_locked(struct worktree *worktree, void *out, struct error *err)
{
    return standing_locate(worktree, out, err);
}

int upkeep_locate(struct worktree *worktree, struct standing *out, struct error *err)
{
    return hold_locked(worktree, locate_locked, out, err);
}

int upkeep_survey(struct worktree *worktree, struct standing *out, struct error *err)
{
    return hold_locked(worktree, survey_locked, out, err);
}

int upkeep_compare(struct worktree *worktree, struct standing *out, struct error *err)
{
    return hold_locked(worktree, compare_locked, out, err);
}

struct request {
    enum diff_form form;
    bool all;
    struct buf *out;
};

static int diff_from_fork(const struct git *git, const char *base, const char *tip,
                          const char *tree, const struct request *request, struct error *err)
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
    CLEANUP(standing_done) struct standing below = {0};
    CLEANUP(buf_done) struct buf work = {0};
    if (submodules_add_work(worktree, &below, err) < 0)
        return -1;
    standing_describe(&below, &work);
    if (work.len > 0)
        state_notice(worktree, "the work in its submodules is left out%s", buf_text(&work));
    return 0;
}

static int diff_files(const struct worktree *worktree, const struct standing *standing,
                      const struct request *request, struct error *err)
{
    CLEANUP(scratch_git_done) struct scratch_git bench = {0};
    CLEANUP(string_free) char *tree = NULL;
    bool incomplete = false;
    if (tell_submodule_work(worktree, err) < 0 ||
        scratch_git_open_working(worktree, standing->head.commit, standing->working, &bench, err) <
            0 ||
        git_run(&bench.git, GIT_ARGS("add", "--all", "--ignore-errors"),
                (struct git_io){.said_no = &incomplete}, err) < 0 ||
        git_ask(&bench.git, GIT_ARGS("write-tree"), &tree, err) < 0)
        return -1;
    if (incomplete)
        state_notice(worktree, "git could not read some files of %s, and they are left out",
                     worktree->layout.root);

    /* Away from the files and the index, no .gitattributes can pass a text off as binary. */
    struct manifest *manifest = &bench.git.manifest;
    optional_set(&manifest->directory, "/tmp");
    manifest_set_variable(manifest, "GIT_WORK_TREE", "/tmp");
    manifest_set_variable(manifest, "GIT_INDEX_FILE", "/tmp/none");
    return diff_from_fork(&bench.git, standing->base.commit, standing->working, tree, request, err);
}

static int diff_locked(struct worktree *worktree, void *argument, struct error *err)
{
    const struct request *request = argument;
    CLEANUP(standing_done) struct standing standing = {0};
    if (standing_locate(worktree, &standing, err) < 0 || standing_require_base(&standing, err) < 0)
        return -1;
    if (request->all && hold_kind(worktree) != HOLD_LINKED)
        return error_set(err, ERR_CONFLICT, "its files are missing from %s", worktree->layout.root);
    if (partial_fetch_between(worktree, standing.base.commit, standing.head.commit, err) < 0)
        state_notice(worktree, "%s", err->message);
    if (request->all)
        return diff_files(worktree, &standing, request, err);
    CLEANUP(git_done) struct git git = {0};
    if (runner_quarantine(worktree, &git, err) < 0)
        return -1;
    const char *tip = standing.head.commit;
    return diff_from_fork(&git, standing.base.commit, tip, tip, request, err);
}

int upkeep_diff(struct worktree *worktree, enum diff_form form, bool all, struct buf *out,
                struct error *err)
{
    return hold_locked(worktree, diff_locked, &(struct request){form, all, out}, err);
}
