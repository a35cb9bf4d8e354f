#include "cli/worktree/worktree_changes.h"

#include <string.h>

#include "base/alloc.h"
#include "base/system/reserve.h"
#include "base/text.h"
#include "cli/worktree/worktree_layer.h"
#include "executor/workspace/huge_files.h"
#include "executor/workspace/undo/salvage.h"
#include "executor/workspace/undo/shelf.h"
#include "git/repo/history.h"

#define COMMITS_PER_LOOKUP 100

static int all_have_receipts(struct desk *desk, const json_t *commits, bool *out, struct error *err)
{
    *out = true;
    for (size_t at = 0; at < json_array_size(commits) && *out;) {
        json_t *some = json_array();
        while (at < json_array_size(commits) && json_array_size(some) < COMMITS_PER_LOOKUP)
            json_array_append(some, json_array_get(commits, at++));
        CLEANUP(json_free)
        json_t *question = json_pack("{s:o, s:o}", "commits", some, "repo", json_bytes(desk->repo));
        CLEANUP(json_free) json_t *answer = NULL;
        if (session_post(&desk->session, "/v1/receipts/lookup", question, &answer, err) < 0)
            return -1;
        *out = json_object_size(json_object_get(answer, "receipts")) == json_array_size(some);
    }
    return 0;
}

/* A merge replaces nothing, and so always gets one: it hides no parent from `writ verify`. */
static int issue_receipt(struct desk *desk, const struct landing *landing, const char *made,
                         json_t *replaces, struct error *err)
{
    bool is_earned = false;
    if (all_have_receipts(desk, replaces, &is_earned, err) < 0)
        return -1;
    CLEANUP(json_free)
    json_t *body =
        json_pack("{s:o, s:o, s:s, s:s, s:[s], s:O}", "repo", json_bytes(desk->repo), "branch",
                  json_bytes(refs_short_name(landing->branch)), "old", landing->old, "new",
                  landing->new, "commits", made, "replaces", replaces);
    return is_earned ? session_post(&desk->session, "/v1/receipts", body, NULL, err) : 0;
}

static int issue_receipts(void *desk, const struct landing *landing, struct error *err)
{
    const struct ref *end = landing->origins.items + landing->origins.count;
    for (const struct ref *origin = landing->origins.items; origin < end;) {
        const char *made = origin->name;
        CLEANUP(json_free) json_t *replaces = json_array();
        for (; origin < end && strcmp(origin->name, made) == 0; origin++)
            if (strcmp(origin->value, ORIGIN_NONE) != 0)
                json_array_append_new(replaces, json_string(origin->value));
        if (issue_receipt(desk, landing, made, replaces, err) < 0)
            return error_wrap(err, "no receipt was issued, so nothing was changed");
    }
    return 0;
}

struct notary desk_notary(struct desk *desk)
{
    return (struct notary){issue_receipts, desk};
}

void desk_put_landing(json_t *document, const struct landing *landing, const struct error *failure)
{
    static const char *const results[] = {[LANDING_NOTHING] = "up_to_date",
                                          [LANDING_FAST_FORWARD] = "fast_forward",
                                          [LANDING_REBASE] = "rebased",
                                          [LANDING_MERGE] = "merged",
                                          [LANDING_SQUASH] = "squashed"};
    json_put(document, "result", json_string(failure ? "refused" : results[landing->kind]));
    json_put(document, "branch", desk_branch_json(landing->branch));
    json_put(document, "from", desk_branch_json(landing->source));
    json_put(document, "old", json_bytes(landing->old));
    json_put(document, "new", json_bytes(failure || !landing->new ? landing->old : landing->new));
    json_put(document, "conflicts", json_from_strings(&landing->conflicts));
    if (failure) {
        json_put(document, "error", json_string(error_code_name(failure->code)));
        json_put(document, "message", json_bytes(failure->message));
    }
}

struct rescue {
    const char *writ_home;
    struct salvage salvage;
    struct strings dropped;
};

static int make_room(void *context, struct worktree *worktree, struct error *err)
{
    struct rescue *rescue = context;
    if (hold_kind(worktree) != HOLD_LINKED)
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
    if (hold_kind(worktree) == HOLD_LINKED &&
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
    if (salvage->shelf)
        error_format(err, err->code, "%s\n  to put back its files, run: writ undo %s", err->message,
                     salvage->shelf);
    if (salvage->layer)
        error_format(err, err->code, "%s\n  its private layer is now in %s", err->message,
                     salvage->layer);
    return error_wrap(err, "cannot remove %s", name);
}

static void print_removal(const char *name, const struct removal *removal,
                          const struct salvage *salvage)
{
    const struct standing *standing = &removal->standing;
    CLEANUP(buf_done) struct buf text = {0};
    buf_printf(&text, "Removed %s", name);
    if (removal->deleted_branch)
        buf_printf(&text, " and its branch %s (was %.12s)",
                   refs_short_name(removal->deleted_branch), standing->head.commit);
    else if (standing->head.branch && standing->head.commit)
        buf_printf(&text, "; its branch %s stays", refs_short_name(standing->head.branch));
    buf_add_char(&text, '.');
    if (standing->uncommitted.count > 0) {
        buf_add_text(&text, "\n  deleted, uncommitted: ");
        standing_name_some(&standing->uncommitted, &text);
    }
    if (salvage->files.count > 0) {
        buf_printf(&text, "\n  kept for %d days: ", SHELF_DAYS);
        standing_name_some(&salvage->files, &text);
        buf_printf(&text, "\n    to get them, run: writ undo %s --to DIR", salvage->shelf);
    }
    for (size_t i = 0; i < removal->kept.count; i++)
        buf_printf(&text, "\n  kept: %s (%s)", removal->kept.items[i].name,
                   refs_short_name(removal->kept.items[i].value));
    if (removal->aside)
        buf_printf(&text, "\n  kept: %s (denied paths that runs had made)", removal->aside);
    text_print(stdout, "%s\n", buf_text(&text));
}

int desk_remove(struct desk *desk, const char *name, bool force, bool quiet, json_t *document,
                struct error *err)
{
    CLEANUP(worktree_close) struct worktree *worktree = NULL;
    CLEANUP(removal_done) struct removal removal = {0};
    CLEANUP(rescue_done) struct rescue rescue = {.writ_home = desk->writ_home};
    if (desk_hold(desk, name, &worktree, err) < 0)
        return -1;
    if (hold_kind(worktree) != HOLD_MAIN && desk_require_idle(desk, name, force, err) < 0)
        return explain_failure(name, &rescue.salvage, err);
    /* Only now, or its run would take the room. */
    reserve_draw(desk->writ_home);
    if (upkeep_remove(worktree, force, (struct rescuer){rescue_files, &rescue, make_room}, &removal,
                      err) < 0)
        return explain_failure(name, &rescue.salvage, err);

    json_t *kept = json_array();
    for (size_t i = 0; i < removal.kept.count; i++)
        json_array_append_new(kept,
                              json_pack("{s:o, s:o}", "ref", json_bytes(removal.kept.items[i].name),
                                        "was", desk_branch_json(removal.kept.items[i].value)));
    json_put(document, "removed", json_true());
    json_put(document, "deleted_branch", desk_branch_json(removal.deleted_branch));
    json_put(document, "deleted_files", json_from_strings(&removal.standing.uncommitted));
    json_put(document, "kept", kept);
    json_put(document, "aside", json_bytes(removal.aside));
    json_put(document, "kept_files", json_from_strings(&rescue.salvage.files));
    json_put(document, "dropped_files", json_from_strings(&rescue.dropped));
    json_put(document, "undo", json_bytes(rescue.salvage.shelf));
    json_put(document, "private", desk_layer_json(rescue.salvage.layer));
    if (!quiet) {
        print_removal(name, &removal, &rescue.salvage);
        desk_print_layer(json_object_get(document, "private"), "kept from its private layer: ");
    }
    if (rescue.salvage.shelf && disk_is_full(desk->writ_home))
        text_print(
            stderr,
            "writ: the disk is still full; to drop the kept files: writ gc --kept --worktree %s\n",
            name);
    return 0;
}
