#include "cli/agent/summary.h"

#include "base/alloc.h"
#include "base/text.h"
#include "cli/kit/output.h"
#include "git/manage/existing.h"
#include "git/manage/manage.h"

/* The words by which a verb finds the worktree from where the user is. */
static char *spell_worktree(const struct worktree_options *options, bool names_repo)
{
    struct buf words = {0};
    text_shell_quote(&words, options->name);
    if (names_repo) {
        buf_add_text(&words, " --repo ");
        text_shell_quote(&words, options->repo);
    }
    return buf_take(&words);
}

static void describe_work(const struct worktree_status *status, const char *words, struct buf *out)
{
    const char *branch = refs_short_name(status->head.branch);
    const char *base = refs_short_name(status->base.branch);
    bool has_commits = status->ahead > 0 && !status->merged;
    if (has_commits)
        buf_printf(out, "%s has %lld published commit%s that %s lacks", branch,
                   (long long)status->ahead, output_plural((size_t)status->ahead), base);
    else
        buf_printf(out, "%s has nothing published that %s lacks", branch, base);
    status_describe(status, out);
    bool has_rest = status->uncommitted.count > 0 || status->unpublished.places.count > 0;
    if (has_commits || has_rest)
        buf_printf(out, "\n  to review: writ worktree diff %s%s", words, has_rest ? " --all" : "");
    if (has_commits)
        buf_printf(out, "\n  to merge:  writ worktree merge %s%s", words,
                   has_rest ? " --published" : "");
}

void summary_print(const struct worktree_options *options, const char *agent, bool names_repo)
{
    struct error unknown;
    CLEANUP(worktree_close) struct worktree *worktree = NULL;
    CLEANUP(status_done) struct worktree_status status = {0};
    CLEANUP(string_free) char *words = spell_worktree(options, names_repo);
    CLEANUP(buf_done) struct buf text = {0};
    if (strcmp(options->name, ".") != 0 &&
        worktree_open_existing(options, &worktree, &unknown) == 0 &&
        manage_compare(worktree, &status, &unknown) == 0 && status.head.branch &&
        status.base.branch)
        describe_work(&status, words, &text);
    else
        buf_add_text(&text, "the agent has ended");
    text_print(stderr, "writ: %s\n  to go on:  writ agent %s %s\n", buf_text(&text), agent, words);
}
