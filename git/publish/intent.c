#include "git/publish/intent.h"

#include <unistd.h>

#include "base/alloc.h"
#include "git/private/gc.h"
#include "git/private/runners.h"
#include "git/private/sync/pins.h"
#include "git/private/sync/side_branches.h"
#include "git/private/sync/staging.h"
#include "git/repo/optional.h"
#include "git/repo/real_refs.h"
#include "git/repo/refs.h"

/* As in `git fetch`: a pack for each small publish would soon set off git's automatic gc. */
#define MAX_LOOSE_OBJECTS 100

#define PACK_ATTEMPTS 3

#define UNPACK GIT_ARGS("unpack-objects", "-q")
#define UPDATE_REFS GIT_ARGS("update-ref", "--no-deref", "-m", "writ: publish", "--stdin")

/* The host may have committed on top since. If the commit never arrived, git fails. */
static bool has_landed(const struct record *record, const struct git *host, const char *real)
{
    if (!real || optional_equal(real, record->intent_old))
        return false;
    struct error ignored;
    return optional_equal(real, record->intent_new) ||
           git_run(host, GIT_ARGS("merge-base", "--is-ancestor", record->intent_new, real),
                   (struct git_io){0}, &ignored) == 0;
}

static int update_index(struct worktree *worktree, const struct git *host,
                        const struct changes *known, struct error *err)
{
    const char *old = worktree->record.intent_old;
    const char *new = worktree->record.intent_new;
    CLEANUP(changes_done) struct changes found = {0};
    if (!known && changes_between(host, old, new, &found, err) < 0)
        return -1;
    return staging_publish(worktree, host, known ? known : &found, err);
}

/* `own` has the move's changes if the worker may write them all, and is otherwise NULL. */
static int settle_own(struct worktree *worktree, const struct git *host, const struct changes *own,
                      struct error *err)
{
    struct record *record = &worktree->record;
    CLEANUP(string_free) char *real = NULL;
    CLEANUP(string_free) char *checked_out = checkout_branch(&worktree->checkouts, worktree->admin);
    if (real_refs_resolve(&worktree->checkouts, record->branch, &real, err) < 0)
        return -1;
    if (optional_equal(real, record->intent_new) && optional_equal(checked_out, record->branch) &&
        update_index(worktree, host, own, err) < 0)
        return error_wrap(err, "cannot update the index of %s", worktree->layout.root);
    if (has_landed(record, host, real)) {
        optional_set(&record->synced, record->intent_new);
        if (!own && !record->frozen_at)
            record->frozen_at = xstrdup(record->intent_old ? record->intent_old : "");
    }
    return 0;
}

static int settle_side(struct worktree *worktree, const struct git *host, struct error *err)
{
    const struct record *record = &worktree->record;
    CLEANUP(string_free) char *real = NULL;
    if (real_refs_resolve(&worktree->checkouts, record->intent_side, &real, err) < 0)
        return -1;
    return has_landed(record, host, real)
               ? side_branches_note(worktree, record->intent_side, record->intent_new, err)
               : 0;
}

static int settle(struct worktree *worktree, const struct git *host, const struct changes *own,
                  struct error *err)
{
    struct record *record = &worktree->record;
    if ((record->intent_side ? settle_side(worktree, host, err)
                             : settle_own(worktree, host, own, err)) < 0)
        return -1;
    if (record->intent_pack) {
        CLEANUP(string_free)
        char *keep =
            xasprintf("%s/objects/pack/pack-%s.keep", worktree->common, record->intent_pack);
        unlink(keep);
    }
    string_free(&record->intent_old);
    string_free(&record->intent_new);
    string_free(&record->intent_pack);
    string_free(&record->intent_side);
    return record_save(worktree->layout.state, record, err);
}

int intent_settle(struct worktree *worktree, struct error *err)
{
    if (!worktree->record.intent_new)
        return 0;
    CLEANUP(git_done) struct git host = {0};
    return runner_host(worktree, &host, err) < 0 ? -1 : settle(worktree, &host, NULL, err);
}

/* No gc touches a pack that is marked as kept, but one that prunes takes it while it is written. */
static int store_pack(const struct git *host, const struct quarantine *quarantine,
                      struct error *err)
{
    for (int attempt = 0; attempt < PACK_ATTEMPTS; attempt++)
        if (git_run(host, GIT_ARGS("index-pack", "--stdin", "--keep=writ"),
                    (struct git_io){.input_fd = &quarantine->pack}, err) == 0)
            return 0;
    return -1;
}

static int store_loose(const struct git *host, const struct quarantine *quarantine,
                       struct error *err)
{
    return git_run(host, UNPACK, (struct git_io){.input_fd = &quarantine->pack}, err);
}

static int move_branch(const struct worktree *worktree, const struct git *host,
                       const struct proposal *proposal, struct error *err)
{
    const char *side = worktree->record.intent_side;
    const char *branch = side ? side : worktree->record.branch;
    CLEANUP(buf_done) struct buf commands = {0};
    if (proposal->old)
        buf_printf(&commands, "update %s %s %s\n", branch, proposal->new, proposal->old);
    else
        buf_printf(&commands, "create %s %s\n", branch, proposal->new);
    if (!side)
        pins_format_synced(&commands, worktree, proposal->new);
    return git_run(host, UPDATE_REFS, (struct git_io){.input = buf_span(&commands)}, err);
}

/* A gc can start at any moment, so whatever fails with loose objects is tried again with a pack. */
static int swap(const struct worktree *worktree, const struct git *host,
                const struct quarantine *quarantine, const struct proposal *proposal,
                struct error *err)
{
    if (!quarantine->pack_name)
        return move_branch(worktree, host, proposal, err);
    if (quarantine->object_count <= MAX_LOOSE_OBJECTS && gc_activity(worktree) != GC_PRUNING &&
        store_loose(host, quarantine, err) == 0 && move_branch(worktree, host, proposal, err) == 0)
        return gc_activity(worktree) == GC_PRUNING ? store_pack(host, quarantine, err) : 0;
    return store_pack(host, quarantine, err) < 0 ? -1 : move_branch(worktree, host, proposal, err);
}

int intent_apply(struct worktree *worktree, const char *side, const struct quarantine *quarantine,
                 const struct proposal *proposal, struct error *err)
{
    struct record *record = &worktree->record;
    optional_set(&record->intent_old, proposal->old);
    optional_set(&record->intent_new, proposal->new);
    optional_set(&record->intent_pack, quarantine->pack_name);
    optional_set(&record->intent_side, side);
    CLEANUP(git_done) struct git host = {0};
    if (runner_host(worktree, &host, err) < 0)
        return -1;
    if (quarantine->pack_name && quarantine->object_count <= MAX_LOOSE_OBJECTS)
        git_start_ahead(&host, UNPACK);
    git_start_ahead(&host, UPDATE_REFS);
    if (record_save(worktree->layout.state, record, err) < 0)
        return -1;

    int swapped = swap(worktree, &host, quarantine, proposal, err);
    struct error later;
    if (settle(worktree, &host, quarantine->only_adds ? &quarantine->changes : NULL, &later) < 0)
        state_notice(worktree, "%s\n  the next run in this worktree will try again", later.message);
    CLEANUP(string_free)
    char *synced = side ? side_branches_noted(worktree, side) : xstrdup_optional(record->synced);
    if (swapped == 0 || optional_equal(synced, proposal->new))
        return 0;
    CLEANUP(string_free) char *real = NULL;
    if (real_refs_resolve(&worktree->checkouts, side ? side : record->branch, &real, &later) == 0 &&
        !optional_equal(real, proposal->old))
        err->code = ERR_CONFLICT;
    return -1;
}
