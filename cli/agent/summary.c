#include "cli/agent/summary.h"

#include "base/alloc.h"
#include "base/text.h"
#include "cli/kit/output.h"
#include "git/manage/hold.h"
#include "git/manage/upkeep.h"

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

static void describe_work(const struct standing *standing, const char *words, struct buf *out)
{
    const char *branch = refs_short_name(standing->head.branch);
    const char *base = refs_short_name(standing->base.branch);
    bool has_commits = standing->ahead > 0 && !standing->merged;
    if (has_commits)
        buf_printf(out, "%s has %lld published commit%s that %s lacks", branch,
                   (long long)standing->ahead, output_plural((size_t)standing->ahead), base);
    else
        buf_printf(out, "%s has nothing published that %s lacks", branch, base);
    standing_describe(standing, out);
    bool has_rest = standing->uncommitted.count > 0 || standing->unpublished.places.count > 0;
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
    CLEANUP(standing_done) struct standing standing = {0};
    CLEANUP(string_free) char *words = spell_worktree(options, names_repo);
    CLEANUP(buf_done) struct buf text = {0};
    if (strcmp(options->name, ".") != 0 && hold_open(options, &worktree, &unknown) == 0 &&
        upkeep_compare(worktree, &standing, &unknown) == 0 && standing.head.branch &&
        standing.base.branch)
        describe_work(&standing, words, &text);
    else
        buf_add_text(&text, "the agent has ended");
    text_print(stderr, "writ: %s\n  to go on:  writ agent %s %s\n", buf_text(&text), agent, words);
}
