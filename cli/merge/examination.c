#include "cli/merge/examination.h"

#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/run/own_job.h"
#include "cli/worktree/scratch.h"
#include "git/manage/commit_hooks.h"

/* Without a `check`, it runs the hooks. */
static int run_in_scratch(struct examination *examination, const struct candidate *candidate,
                          const char *check, struct error *err)
{
    CLEANUP(worktree_close) struct worktree *scratch = NULL;
    CLEANUP(string_free) char *line = xstrdup_optional(check);
    if (scratch_open(examination->repository, WORKTREE_OF_MERGE, candidate->commit, &scratch, err) <
            0 ||
        (!check && commit_hooks_prepare(scratch, candidate, &line, err) < 0))
        return error_wrap(err, "the worktree " WORKTREE_OF_MERGE);
    worktree_close(&scratch);

    CLEANUP(string_free)
    char *title = check ? xasprintf("the check (%.200s)", check) : xstrdup("a git hook");
    if (isatty(STDERR_FILENO))
        text_print(stderr, "writ: %s: running %s\n", examination->name,
                   check ? title : "git's hooks");
    struct own_job job = {.actor = "merge",
                          .title = title,
                          .line = line,
                          .worktree = WORKTREE_OF_MERGE,
                          .fields = examination->fields,
                          .timeout_ms = examination->timeout_ms};
    string_free(&examination->log);
    if (own_job_run(examination->repository, &job, &examination->log, err) == 0)
        return 0;
    examination->has_failed = examination->log && err->code != ERR_REVOKED;
    err->code = examination->has_failed ? ERR_CONFLICT : err->code;
    return -1;
}

/* A hook may change files, so the check gets a worktree of its own. */
static int examine(void *context, const struct candidate *candidate, struct error *err)
{
    struct examination *examination = context;
    int result = candidate->hooked_checkout ? run_in_scratch(examination, candidate, NULL, err) : 0;
    if (result == 0 && examination->check)
        result = run_in_scratch(examination, candidate, examination->check, err);
    scratch_remove(examination->repository, WORKTREE_OF_MERGE);
    return result;
}

struct examiner examination_examiner(struct examination *examination)
{
    return (struct examiner){examine, examination, examination->check != NULL};
}

void examination_done(struct examination *examination)
{
    string_free(&examination->log);
}
