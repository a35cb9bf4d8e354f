#include "cli/merge/merge_check.h"

#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/worktree/own_job.h"
#include "cli/worktree/scratch.h"
#include "git/manage/commit_hooks.h"

/* Without a `check`, it runs the hooks. */
static int run_in_scratch(struct merge_check *merge_check, const struct candidate *candidate,
                          const char *check, struct error *err)
{
    CLEANUP(worktree_close) struct worktree *scratch = NULL;
    CLEANUP(string_free) char *line = xstrdup_optional(check);
    if (scratch_open(merge_check->repository, WORKTREE_OF_MERGE, candidate->commit, &scratch, err) <
            0 ||
        (!check && commit_hooks_prepare(scratch, candidate, &line, err) < 0))
        return error_wrap(err, "the worktree " WORKTREE_OF_MERGE);
    worktree_close(&scratch);

    CLEANUP(string_free)
    char *title = check ? xasprintf("the check (%.200s)", check) : xstrdup("a git hook");
    if (isatty(STDERR_FILENO))
        text_print(stderr, "writ: %s: running %s\n", merge_check->name,
                   check ? title : "git's hooks");
    struct own_job job = {.actor = "merge",
                          .title = title,
                          .line = line,
                          .worktree = WORKTREE_OF_MERGE,
                          .fields = merge_check->fields,
                          .timeout_ms = merge_check->timeout_ms};
    string_free(&merge_check->log);
    if (own_job_run(merge_check->repository, &job, &merge_check->log, err) == 0)
        return 0;
    merge_check->has_failed = merge_check->log && err->code != ERR_REVOKED;
    err->code = merge_check->has_failed ? ERR_CONFLICT : err->code;
    return -1;
}

/* A hook may change files, so the check gets a worktree of its own. */
static int examine(void *context, const struct candidate *candidate, struct error *err)
{
    struct merge_check *merge_check = context;
    int result = candidate->hooked_checkout ? run_in_scratch(merge_check, candidate, NULL, err) : 0;
    if (result == 0 && merge_check->check)
        result = run_in_scratch(merge_check, candidate, merge_check->check, err);
    scratch_remove(merge_check->repository, WORKTREE_OF_MERGE);
    return result;
}

struct examiner merge_check_examiner(struct merge_check *merge_check)
{
    return (struct examiner){examine, merge_check, merge_check->check != NULL};
}

void merge_check_done(struct merge_check *merge_check)
{
    string_free(&merge_check->log);
}
