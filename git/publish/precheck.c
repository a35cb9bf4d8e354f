#include "git/publish/precheck.h"

#include "base/alloc.h"
#include "base/text.h"
#include "git/keyed/filter.h"
#include "git/private/private.h"
#include "git/private/setup/settings.h"
#include "git/publish/intent.h"
#include "git/publish/move.h"
#include "git/repo/beneath.h"
#include "git/repo/optional.h"
#include "git/repo/refs.h"

#define NOT_MADE "refused: this commit was not made, since it could not be published"

struct precheck_question {
    const struct publish_authority *authority;
    const struct strings *commits;
    struct precheck *out;
};

static int refuse_branch(const char *branch, struct precheck *out, struct error *err)
{
    if (err->code != ERR_DENIED)
        return -1;
    struct buf message = {0};
    buf_add_text(&message, NOT_MADE " on ");
    text_escape(&message, span_of(refs_short_name(branch)));
    buf_add_text(&message, "\n  ");
    text_escape(&message, span_of(err->message));
    buf_add_text(&message, "\n  your changes are kept; commit them on a branch that may be "
                           "published, as after:\n    git switch -c writ/NAME");
    out->outcome = PRECHECK_REFUSAL;
    out->branch = xstrdup(refs_short_name(branch));
    out->reason = xstrdup(err->message);
    out->message = buf_take(&message);
    return 0;
}

/* Leaves the outcome in doubt if the branch may be published. *side is as in move.h. */
static int precheck_branch(const struct worktree *worktree,
                           const struct publish_authority *authority, char **side,
                           struct precheck *out, struct error *err)
{
    CLEANUP(head_done) struct head head = {0};
    if (refs_read_head(worktree->private_fd, worktree->private_fd, &head, err) < 0)
        return -1;
    if (!head.branch || private_is_rebasing(worktree))
        return 0;
    bool is_own = optional_equal(head.branch, worktree->record.branch);
    if (!is_own && move_require_side(worktree, head.branch, authority, err) < 0)
        return err->code == ERR_DENIED ? 0 : -1;
    if (is_own &&
        authority->allow_branch(authority->context, refs_short_name(head.branch), err) < 0)
        return refuse_branch(head.branch, out, err);
    *side = is_own ? NULL : TAKE(head.branch);
    out->outcome = PRECHECK_DOUBT;
    return 0;
}

int precheck_paths(struct worktree *worktree, const struct publish_authority *authority,
                   const struct strings *paths, struct precheck *out, struct error *err)
{
    CLEANUP(string_free) char *side = NULL;
    cache_load(worktree->layout.state, &worktree->cache);
    if (record_load(worktree->layout.state, &worktree->record, err) < 0 ||
        precheck_branch(worktree, authority, &side, out, err) < 0)
        return -1;
    if (out->outcome != PRECHECK_DOUBT || keyed_any_locked_or_not(worktree))
        return 0;
    for (size_t i = 0; i < paths->count; i++)
        if (commit_check_path(worktree, authority, paths->items[i], err) < 0)
            return err->code == ERR_DENIED ? 0 : -1;
    out->outcome = PRECHECK_PASS;
    return 0;
}

static int precheck_locked(struct worktree *worktree, void *argument, struct error *err)
{
    const struct precheck_question *question = argument;
    struct precheck *out = question->out;
    CLEANUP(string_free) char *side = NULL;
    if (settings_update(worktree, err) < 0 || intent_settle(worktree, err) < 0 ||
        precheck_branch(worktree, question->authority, &side, out, err) < 0)
        return -1;
    if (out->outcome != PRECHECK_DOUBT)
        return 0;

    out->outcome = PRECHECK_PASS;
    for (size_t i = question->commits->count; i-- > 0;) {
        faults_done(&out->faults);
        if (move_rehearse(worktree, side, question->commits->items[i], question->authority,
                          &out->faults, err) < 0)
            return err->code == ERR_DENIED ? 0 : -1;
        if (out->faults.count == 0)
            return 0;
    }
    struct buf message = {0};
    buf_add_text(&message, NOT_MADE);
    faults_explain_unmade(&out->faults, question->commits->items[0],
                          beneath_has(worktree->private_fd, "MERGE_HEAD"), &message);
    out->outcome = PRECHECK_REFUSAL;
    out->message = buf_take(&message);
    return 0;
}

int precheck_commits(struct worktree *worktree, const struct publish_authority *authority,
                     const struct strings *commits, struct precheck *out, struct error *err)
{
    bool are_ids = commits->count == 1 || commits->count == 2;
    for (size_t i = 0; are_ids && i < commits->count; i++)
        are_ids = refs_is_object_id(span_of(commits->items[i]));
    if (!are_ids)
        return error_set(err, ERR_USAGE, "\"commits\" must be one or two commit ids");
    return state_locked(worktree, precheck_locked,
                        &(struct precheck_question){authority, commits, out}, err);
}

void precheck_done(struct precheck *precheck)
{
    string_free(&precheck->message);
    string_free(&precheck->branch);
    string_free(&precheck->reason);
    faults_done(&precheck->faults);
}
