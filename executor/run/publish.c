#include "executor/run/publish.h"

#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"
#include "executor/workspace/undo/undo.h"

#define MAX_NAMED 5
#define GIT_COMMIT_FAILED 1

static void add_lacked(const struct denials *denials, struct buf *out)
{
    for (const struct denial *denial = denials->items; denial < denials->items + denials->count;
         denial++) {
        CLEANUP(string_free) char *right = xconcat(denial->action, ":", denial->resource);
        buf_add_text(out, denial->grantable ? "\n  --allow " : "\n  ");
        text_shell_quote(out, right);
        if (!denial->grantable)
            buf_add_text(out, "  (denied; `writ check` says by what)");
    }
}

static void tell_lacked_rights(const struct caller *caller, const struct denials *earlier,
                               const struct denials *later)
{
    CLEANUP(buf_done) struct buf list = {0};
    add_lacked(earlier, &list);
    add_lacked(later, &list);
    caller_notice(caller, "the command lacked %s%s", list.len ? "these rights:" : "no right",
                  buf_text(&list));
}

static void tell_lost_work(const struct caller *caller, const struct prepared *prepared,
                           const char *run, struct strings *out)
{
    const struct path_bounds *bounds = prepared->setting.bounds;
    CLEANUP(string_free) char *undo_sets = undo_sets_directory(bounds->writ_home, bounds->root);
    CLEANUP(string_free) char *path = path_join(undo_sets, run);
    CLEANUP(stored_set_done) struct stored_set stored = {0};
    CLEANUP(refs_done) struct refs copies = {0};
    if (stored_set_read(path, &stored))
        undo_list_lost(&stored, &copies);
    worktree_list_uncommitted(prepared->worktree, &copies, out);
    if (out->count == 0)
        return;

    CLEANUP(buf_done) struct buf names = {0};
    strings_summarize(out, MAX_NAMED, &names);
    caller_notice(caller,
                  "this run removed or reverted work that git does not have: %s\n"
                  "  to put it back, run: writ undo %s",
                  buf_text(&names), run);
}

/* To the caller, a command that fails over a commit is like one whose commits are refused. */
static void note_stopped_commit(const struct supervised *supervised, struct published *out)
{
    if (supervised->ending.outcome != OUTCOME_EXITED ||
        supervised->command->status != GIT_COMMIT_FAILED)
        return;
    CLEANUP(denials_done) struct denials all = {0};
    denials_add_all(&all, &supervised->denials);
    denials_add_all(&all, &out->denials); /* those that a session has passed on */
    struct publication *publication = &out->publication;
    bool has_no_other_news = publication->status == PUBLICATION_NOTHING;
    for (const struct denial *cause = all.items; cause < all.items + all.count; cause++) {
        out->commit_stopped |= cause->stopped_commit;
        if (!cause->stopped_commit || !has_no_other_news)
            continue;
        publication->status = PUBLICATION_REFUSED;
        if (!publication->message)
            publication->message = xconcat("its last commit was not made: ", cause->reason);
        if (strcmp(cause->action, "branch") != 0)
            strings_add(&publication->paths, cause->resource);
    }
}

struct published run_publish(const struct order *order, const struct caller *caller,
                             const struct admitted *admitted, const struct prepared *prepared,
                             const struct supervised *supervised)
{
    struct published out = {0};
    prepared_finish_files(prepared, admitted->lease, caller, &out.denials);
    if (order->trace && !order->opened_by && (prepared->guard || prepared->session_client))
        tell_lacked_rights(caller, &supervised->denials, &out.denials);
    if (supervised->command)
        tell_lost_work(caller, prepared, admitted->lease->run, &out.lost);
    if (supervised->command && prepared->publisher) {
        out.commits_refused = publisher_finish(prepared->publisher, supervised->may_publish,
                                               &out.publication, &out.denials);
        note_stopped_commit(supervised, &out);
        const struct lease *lease = admitted->lease;
        out.overtaken = supervised->may_publish && lease->over;
        if (out.overtaken)
            out.ending = ending_of_stop(lease->outcome, lease->reason);
    }
    out.is_surveyed = order->standing && supervised->command && supervised->may_publish;
    if (out.is_surveyed)
        out.leftover_work = run_standing(prepared);
    return out;
}

void published_done(struct published *published)
{
    publication_done(&published->publication);
    denials_done(&published->denials);
    strings_done(&published->lost);
    ending_done(&published->ending);
    leftover_work_done(&published->leftover_work);
}
