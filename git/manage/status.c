#include "git/manage/status.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "git/manage/scratch_git.h"
#include "git/manage/squashes.h"
#include "git/private/base_branch.h"
#include "git/private/partial.h"
#include "git/private/runners.h"
#include "git/private/sync/index.h"
#include "git/private/sync/staging.h"
#include "git/repo/beneath.h"
#include "git/repo/changes.h"
#include "git/repo/clean_tree.h"
#include "git/repo/history.h"
#include "git/repo/optional.h"
#include "git/repo/real_refs.h"

#define NAMES_MAX_BYTES 500

/* Empty if no run has entered, or one has damaged it. */
static int read_private_head(const struct worktree *worktree, struct head *out, struct error *err)
{
    int top = worktree->private_fd;
    if (!worktree->record.admin || refs_read_head(top, top, out, err) == 0)
        return 0;
    return err->code == ERR_NOT_FOUND ? 0 : -1;
}

/* A worktree that no run has entered has no base on record, and there may be no main or master. */
static int find_base(const struct worktree *worktree, struct head *out, struct error *err)
{
    if (base_branch_find(worktree, out, err) < 0)
        return -1;
    if (out->branch)
        return 0;
    return real_refs_head(&worktree->checkouts, worktree->common, out, err);
}

int status_find_heads(const struct worktree *worktree, struct worktree_status *out,
                      struct error *err)
{
    enum worktree_kind kind = worktree_kind(worktree);
    out->live = state_is_live(worktree);
    if (kind == WORKTREE_GONE)
        return 0;
    CLEANUP(head_done) struct head mine = {0};
    if (real_refs_head(&worktree->checkouts, worktree->admin, &out->head, err) < 0 ||
        (kind != WORKTREE_MAIN && !worktree->top && find_base(worktree, &out->base, err) < 0) ||
        read_private_head(worktree, &mine, err) < 0)
        return -1;
    if (!out->base.branch || optional_equal(out->base.branch, out->head.branch))
        head_done(&out->base);
    bool in_step = optional_equal(out->head.commit, worktree->record.synced);
    out->working = xstrdup_optional(in_step && mine.commit ? mine.commit : out->head.commit);
    return 0;
}

int status_compare(const struct worktree *worktree, struct worktree_status *out, struct error *err)
{
    const char *base = out->base.commit;
    const char *tip = out->head.commit;
    out->merged = !tip || optional_equal(base, tip);
    if (out->merged || !base)
        return 0;
    CLEANUP(git_done) struct git git = {0};
    if (runner_quarantine(worktree, &git, err) < 0 ||
        history_count(&git, base, tip, &out->ahead, &out->behind, err) < 0)
        return -1;
    out->merged = out->ahead == 0;
    if (out->merged || out->behind == 0)
        return 0;
    if (partial_fetch_between(worktree, base, tip, err) < 0) {
        state_notice(worktree, "%s counts as unmerged: %s", worktree->name, err->message);
        return 0;
    }
    return squashes_is_absorbed(worktree, &git, base, tip, &out->merged, err);
}

bool status_is_known_clean(struct worktree *worktree, const struct worktree_status *status)
{
    const struct settings *settings = &worktree->cache.settings;
    if (worktree->top || !optional_equal(status->working, status->head.commit) ||
        strstr(settings->config, "ignorecase"))
        return false;
    struct error git_will_tell;
    CLEANUP(tracked_done) struct tracked tracked = {0};
    CLEANUP(ignore_done) struct ignore ignore = {.root = worktree->layout.root};
    CLEANUP(strings_done) struct strings staged = {0};
    tracked_load(worktree->admin, settings->object_format, &tracked);
    worktree_ignore_files(worktree, &ignore.outer);
    return tree_is_clean(&tracked, &ignore) &&
           staging_list(worktree, &staged, &git_will_tell) == 0 && staged.count == 0;
}

static int add_changed_files(struct worktree *worktree, struct worktree_status *out,
                             struct error *err)
{
    if (status_is_known_clean(worktree, out))
        return 0;
    CLEANUP(scratch_git_done) struct scratch_git scratch = {0};
    CLEANUP(buf_done) struct buf status = {0};
    if (scratch_git_open_working(worktree, out->head.commit, out->working, &scratch, err) < 0 ||
        git_run(&scratch.git, GIT_ARGS("status", "--porcelain", "-z", "--no-renames"),
                (struct git_io){.output = &status}, err) < 0)
        return error_wrap(err, "cannot tell what is uncommitted in %s", worktree->layout.root);
    struct span rest = buf_span(&status);
    for (struct span line; span_next(&rest, '\0', &line) && line.len > strlen("XY ");)
        strings_add(&out->uncommitted, line.data + strlen("XY "));
    return 0;
}

/* What the worker staged may be in no file. It is not at risk if the host has committed it. */
static int add_staged_inside(const struct worktree *worktree, struct worktree_status *out,
                             struct error *err)
{
    CLEANUP(head_done) struct head mine = {0};
    if (read_private_head(worktree, &mine, err) < 0)
        return -1;
    if (!mine.commit || !beneath_has(worktree->private_fd, "index") ||
        (optional_equal(mine.commit, out->head.commit) && index_is_copy(worktree)))
        return 0;
    CLEANUP(git_done) struct git helper = {0};
    CLEANUP(changes_done) struct changes staged = {0};
    CLEANUP(changes_done) struct changes unlike_working = {0};
    if (runner_helper(worktree, MOUNT_READ, &helper, err) < 0 ||
        changes_staged(&helper, mine.commit, &staged, err) < 0 ||
        (staged.count > 0 && changes_staged(&helper, out->working, &unlike_working, err) < 0))
        return error_wrap(err, "cannot read the private index in %s", worktree->private);
    CLEANUP(strings_done) struct strings paths = {0};
    for (size_t i = 0; i < staged.count; i++)
        strings_add(&paths, staged.items[i].path);
    strings_sort_unique(&paths);
    for (size_t i = 0; i < unlike_working.count; i++)
        if (strings_sorted_contain(&paths, unlike_working.items[i].path))
            strings_add(&out->uncommitted, unlike_working.items[i].path);
    return 0;
}

int status_find_commits(const struct worktree *worktree, struct worktree_status *out,
                        struct error *err)
{
    return status_find_heads(worktree, out, err) < 0
               ? -1
               : unpublished_find(worktree, &out->unpublished, err);
}

int status_find_files(struct worktree *worktree, struct worktree_status *out, struct error *err)
{
    if (worktree_kind(worktree) == WORKTREE_LINKED &&
        (add_changed_files(worktree, out, err) < 0 || add_staged_inside(worktree, out, err) < 0))
        return -1;
    strings_sort_unique(&out->uncommitted);
    return 0;
}

int status_require_base(const struct worktree_status *status, struct error *err)
{
    if (!status->head.commit)
        return error_set(err, ERR_CONFLICT, "it has no published commit");
    if (!status->base.commit)
        return error_set(err, ERR_CONFLICT,
                         "it has no base: the branch that a linked worktree was made from, or else "
                         "main or master");
    return 0;
}

void status_name_some(const struct strings *names, struct buf *out)
{
    size_t limit = out->len + NAMES_MAX_BYTES;
    size_t named = 0;
    for (; named < names->count && out->len < limit; named++) {
        buf_add_text(out, named ? ", " : "");
        const char *name = names->items[named];
        text_escape(out, (struct span){name, strnlen(name, NAMES_MAX_BYTES)});
    }
    if (named < names->count)
        buf_printf(out, " and %zu more", names->count - named);
}

void status_describe(const struct worktree_status *status, struct buf *out)
{
    if (status->uncommitted.count > 0) {
        buf_add_text(out, "\n  uncommitted: ");
        status_name_some(&status->uncommitted, out);
    }
    const struct refs *places = &status->unpublished.places;
    CLEANUP(strings_done) struct strings names = {0};
    for (size_t i = 0; i < places->count; i++)
        strings_add(&names, refs_short_name(places->items[i].name));
    if (names.count > 0) {
        buf_add_text(out, "\n  unpublished: commits on ");
        status_name_some(&names, out);
    }
}

void status_done(struct worktree_status *status)
{
    head_done(&status->head);
    head_done(&status->base);
    string_free(&status->working);
    strings_done(&status->uncommitted);
    unpublished_done(&status->unpublished);
}
