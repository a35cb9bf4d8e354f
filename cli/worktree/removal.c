#include "cli/worktree/removal.h"

#include <string.h>

#include "base/alloc.h"
#include "base/system/reserve.h"
#include "base/text.h"
#include "cli/worktree/report.h"
#include "executor/workspace/huge_files.h"
#include "executor/workspace/undo/salvage.h"
#include "executor/workspace/undo/undo_set.h"

struct rescue {
    const char *writ_home;
    struct salvage salvage;
    struct strings dropped;
};

static int make_room(void *context, struct worktree *worktree, struct error *err)
{
    struct rescue *rescue = context;
    if (worktree_kind(worktree) != WORKTREE_LINKED)
        return 0;
    if (huge_files_drop(worktree, rescue->writ_home, &rescue->dropped, err) < 0)
        return -1;
    for (size_t i = 0; i < rescue->dropped.count; i++)
        text_print(stderr, "writ: the disk is full, so %s is deleted and not kept\n",
                   rescue->dropped.items[i]);
    return 0;
}

static int rescue_files(void *context, struct worktree *worktree, struct error *err)
{
    struct rescue *rescue = context;
    if (worktree_kind(worktree) == WORKTREE_LINKED &&
        salvage_files(worktree, rescue->writ_home, &rescue->salvage, err) < 0)
        return error_set(err, ERR_CONFLICT,
                         "%s\n  nothing was removed; you can also move or delete that yourself",
                         err->message);
    return salvage_layer(worktree->layout.state, rescue->writ_home, &rescue->salvage, err);
}

static void rescue_done(struct rescue *rescue)
{
    salvage_done(&rescue->salvage);
    strings_done(&rescue->dropped);
}

/* A removal that fails halfway has kept these all the same. */
static int explain_failure(const char *name, const struct salvage *salvage, struct error *err)
{
    if (salvage->undo_set)
        error_format(err, err->code, "%s\n  to put back its files, run: writ undo %s", err->message,
                     salvage->undo_set);
    if (salvage->layer)
        error_format(err, err->code, "%s\n  its private layer is now in %s", err->message,
                     salvage->layer);
    return error_wrap(err, "cannot remove %s", name);
}

static void print_removal(const char *name, const struct removal *removal,
                          const struct salvage *salvage)
{
    const struct worktree_status *status = &removal->status;
    CLEANUP(buf_done) struct buf text = {0};
    buf_printf(&text, "Removed %s", name);
    if (removal->deleted_branch)
        buf_printf(&text, " and its branch %s (was %.12s)",
                   refs_short_name(removal->deleted_branch), status->head.commit);
    else if (status->head.branch && status->head.commit)
        buf_printf(&text, "; its branch %s stays", refs_short_name(status->head.branch));
    buf_add_char(&text, '.');
    if (status->uncommitted.count > 0) {
        buf_add_text(&text, "\n  deleted, uncommitted: ");
        status_name_some(&status->uncommitted, &text);
    }
    if (salvage->files.count > 0) {
        buf_printf(&text, "\n  kept for %d days: ", UNDO_SET_DAYS);
        status_name_some(&salvage->files, &text);
        buf_printf(&text, "\n    to get them, run: writ undo %s --to DIR", salvage->undo_set);
    }
    for (size_t i = 0; i < removal->kept.count; i++)
        buf_printf(&text, "\n  kept: %s (%s)", removal->kept.items[i].name,
                   refs_short_name(removal->kept.items[i].value));
    if (removal->aside)
        buf_printf(&text, "\n  kept: %s (denied paths that runs had made)", removal->aside);
    text_print(stdout, "%s\n", buf_text(&text));
}

int repo_remove_worktree(struct repo_context *repository, const char *name, bool force, bool quiet,
                         json_t *document, struct error *err)
{
    CLEANUP(worktree_close) struct worktree *worktree = NULL;
    CLEANUP(removal_done) struct removal removal = {0};
    CLEANUP(rescue_done) struct rescue rescue = {.writ_home = repository->writ_home};
    if (repo_open_worktree(repository, name, &worktree, err) < 0)
        return -1;
    if (worktree_kind(worktree) != WORKTREE_MAIN &&
        repo_require_idle(repository, name, force, err) < 0)
        return explain_failure(name, &rescue.salvage, err);
    /* Only now, or its run would take the room. */
    reserve_draw(repository->writ_home);
    if (manage_remove(worktree, force, (struct rescuer){rescue_files, &rescue, make_room}, &removal,
                      err) < 0)
        return explain_failure(name, &rescue.salvage, err);

    json_t *kept = json_array();
    for (size_t i = 0; i < removal.kept.count; i++)
        json_array_append_new(kept,
                              json_pack("{s:o, s:o}", "ref", json_bytes(removal.kept.items[i].name),
                                        "was", report_branch(removal.kept.items[i].value)));
    json_put(document, "removed", json_true());
    json_put(document, "deleted_branch", report_branch(removal.deleted_branch));
    json_put(document, "deleted_files", json_from_strings(&removal.status.uncommitted));
    json_put(document, "kept", kept);
    json_put(document, "aside", json_bytes(removal.aside));
    json_put(document, "kept_files", json_from_strings(&rescue.salvage.files));
    json_put(document, "dropped_files", json_from_strings(&rescue.dropped));
    json_put(document, "undo", json_bytes(rescue.salvage.undo_set));
    json_put(document, "private", report_layer(rescue.salvage.layer));
    if (!quiet) {
        print_removal(name, &removal, &rescue.salvage);
        report_print_layer(json_object_get(document, "private"), "kept from its private layer: ");
    }
    if (rescue.salvage.undo_set && disk_is_full(repository->writ_home))
        text_print(
            stderr,
            "writ: the disk is still full; to drop the kept files: writ gc --kept --worktree %s\n",
            name);
    return 0;
}
