#include "git/publish/publish.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "git/private/private.h"
#include "git/private/relay_hooks.h"
#include "git/private/setup/layout.h"
#include "git/private/sync/side_branches.h"
#include "git/publish/frozen_files.h"
#include "git/publish/intent.h"
#include "git/publish/move.h"
#include "git/repo/beneath.h"
#include "git/repo/optional.h"
#include "git/repo/refs.h"

#define PUSHING_MAX_BYTES (256 << 10)

struct publish_call {
    const struct publish_authority *authority;
    struct publish_result *result;
    const struct side_branch *side;
};

/* *out stays NULL if there is nothing to publish. */
static int find_tip(const struct worktree *worktree, char **out, struct error *err)
{
    const struct record *record = &worktree->record;
    CLEANUP(string_free) char *tip = NULL;
    if (record->branch && refs_resolve(worktree->private_fd, record->branch, &tip, err) < 0)
        return -1;
    /* `git am` moves the branch step by step, so look for it only after reading the tip. */
    if (tip && !optional_equal(tip, record->synced) && !private_is_rebasing(worktree))
        *out = TAKE(tip);
    return 0;
}

char *worktree_unpublished_tip(struct worktree *worktree)
{
    struct error ignored;
    char *tip = NULL;
    if (worktree->live < 0 ||
        record_load(worktree->layout.state, &worktree->record, &ignored) < 0 ||
        find_tip(worktree, &tip, &ignored) < 0)
        return NULL;
    return tip;
}

/* Why commits on HEAD stay private, or NULL. A side branch is spoken of in its own result. */
static char *explain_private(const struct worktree *worktree)
{
    const struct record *record = &worktree->record;
    if (private_is_rebasing(worktree))
        return xstrdup(
            "a rebase is under way; nothing is published until it is finished or aborted");
    CLEANUP(head_done) struct head head = {0};
    struct error ignored;
    if (refs_read_head(worktree->private_fd, worktree->private_fd, &head, &ignored) < 0 ||
        head.branch)
        return NULL;
    if (!record->branch)
        return optional_equal(head.commit, record->synced)
                   ? NULL
                   : xasprintf(
                         "HEAD is detached on the host, so commits stay private\n  to publish "
                         "them, first run on the host, in %s: git switch -c BRANCH",
                         worktree->layout.root);
    return xasprintf("HEAD is detached, so commits made there stay private\n"
                     "  to publish them, in a run in this worktree: git switch -C %s",
                     refs_short_name(record->branch));
}

static int publish_locked(struct worktree *worktree, void *argument, struct error *err)
{
    const struct publish_call *attempt = argument;
    struct publish_result *result = attempt->result;
    if (layout_update(worktree, err) < 0 || intent_settle(worktree, err) < 0 ||
        find_tip(worktree, &result->new_commit, err) < 0)
        return -1;
    if (worktree->record.branch)
        result->branch = xstrdup(refs_short_name(worktree->record.branch));
    CLEANUP(string_free) char *why_private = explain_private(worktree);
    if (result->new_commit) {
        if (why_private)
            state_notice(worktree, "%s", why_private);
        return move_publish(worktree, NULL, attempt->authority, result, err);
    }
    frozen_files_follow(worktree, attempt->authority);
    result->status = why_private ? PUBLISH_PRIVATE : PUBLISH_NOTHING;
    result->message = TAKE(why_private);
    return 0;
}

int worktree_publish(struct worktree *worktree, const struct publish_authority *authority,
                     struct publish_result *out, struct error *err)
{
    CLEANUP(publish_result_done) struct publish_result result = {0};
    if (worktree->live < 0)
        result.status = PUBLISH_NOTHING;
    else if (state_locked(worktree, publish_locked,
                          &(struct publish_call){authority, &result, NULL}, err) < 0)
        return -1;
    *out = result;
    result = (struct publish_result){0};
    return 0;
}

static int find_sides_locked(struct worktree *worktree, void *argument, struct error *err)
{
    struct side_branches *out = argument;
    CLEANUP(strings_done) struct strings known = {0};
    strings_add_all(&known, &worktree->cache.side_work);
    strings_sort_unique(&known);
    if (private_is_rebasing(worktree))
        return 0;
    if (side_branches_find_work(worktree, err) < 0)
        return -1;
    for (size_t i = 0; i < worktree->cache.side_work.count; i++) {
        const char *entry = worktree->cache.side_work.items[i];
        size_t len = strcspn(entry, " ");
        if (entry[len])
            *APPEND(out->items, out->count) =
                (struct side_branch){xstrdup(entry + len + 1), xstrndup(entry, len),
                                     !strings_sorted_contain(&known, entry)};
    }
    return 0;
}

int worktree_find_sides(struct worktree *worktree, struct side_branches *out, struct error *err)
{
    return worktree->live < 0 ? 0 : state_locked(worktree, find_sides_locked, out, err);
}

void worktree_take_pushing(const struct worktree *worktree, struct buf *out)
{
    struct error ignored;
    if (worktree->live < 0 || !beneath_has(worktree->private_fd, RELAY_HOOKS_PUSHING))
        return;
    if (beneath_read(worktree->private_fd, RELAY_HOOKS_PUSHING, PUSHING_MAX_BYTES, out, &ignored) <
        0)
        buf_done(out);
    beneath_remove(worktree->private_fd, RELAY_HOOKS_PUSHING);
}

static char *explain_private_side(const struct worktree *worktree, const char *branch,
                                  const char *reason)
{
    struct buf message = {0};
    buf_printf(&message, "the commits on %s stay private\n  %s", branch, reason);
    if (!worktree->record.branch)
        return buf_take(&message);
    buf_add_text(&message, "\n  to publish them, in a run in this worktree: git switch ");
    text_shell_quote(&message, refs_short_name(worktree->record.branch));
    buf_add_text(&message, " && git merge ");
    text_shell_quote(&message, branch);
    return buf_take(&message);
}

static int publish_side_locked(struct worktree *worktree, void *argument, struct error *err)
{
    const struct publish_call *attempt = argument;
    const struct side_branch *side = attempt->side;
    struct publish_result *result = attempt->result;
    result->branch = xstrdup(refs_short_name(side->name));
    result->new_commit = xstrdup(side->commit);
    if (intent_settle(worktree, err) < 0)
        return -1;
    if (move_require_side(worktree, side->name, attempt->authority, err) == 0)
        return move_publish(worktree, side->name, attempt->authority, result, err);
    if (err->code != ERR_DENIED)
        return -1;
    result->status = PUBLISH_PRIVATE;
    result->message = explain_private_side(worktree, result->branch, err->message);
    return 0;
}

int worktree_publish_side(struct worktree *worktree, const struct side_branch *side,
                          const struct publish_authority *authority, struct publish_result *out,
                          struct error *err)
{
    CLEANUP(publish_result_done) struct publish_result result = {0};
    if (state_locked(worktree, publish_side_locked,
                     &(struct publish_call){authority, &result, side}, err) < 0)
        return -1;
    *out = result;
    result = (struct publish_result){0};
    return 0;
}

void side_branches_done(struct side_branches *sides)
{
    for (size_t i = 0; i < sides->count; i++) {
        free(sides->items[i].name);
        free(sides->items[i].commit);
    }
    free(sides->items);
    *sides = (struct side_branches){0};
}

void publish_result_done(struct publish_result *result)
{
    free(result->branch);
    free(result->old_commit);
    free(result->new_commit);
    free(result->message);
    strings_done(&result->commits);
    strings_done(&result->paths);
    *result = (struct publish_result){0};
}
