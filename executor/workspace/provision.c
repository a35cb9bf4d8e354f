#include "executor/workspace/provision.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/home.h"
#include "base/path.h"
#include "base/text.h"
#include "executor/workspace/inherit/fit.h"
#include "executor/workspace/inherit/home_caches.h"
#include "executor/workspace/inherit/intake.h"
#include "executor/workspace/inherit/node_settings.h"
#include "executor/workspace/inherit/placing.h"
#include "executor/workspace/inherit/results.h"
#include "executor/workspace/inherit/roll.h"
#include "git/repo/checkout.h"
#include "jail/shared/mount_api.h"

struct provision {
    struct heir heir;
    int holder;
    struct grafts grafts;
};

static int take_what_is_new(struct heir *heir, struct error *err)
{
    bool is_alone = !roll_has_company(heir->roll);
    if (is_alone)
        intake_forget_lost(heir);
    if (is_alone && placing_tidy(heir, err) < 0)
        return -1;
    if (heir->result_is_due && !is_alone)
        audience_notice(&heir->audience, "the worktree keeps its earlier dependencies until the "
                                         "runs in it have ended");
    else if (heir->result_is_due && result_take(heir, err) < 0)
        return -1;
    return intake_from_main(heir, err);
}

int provision_begin(struct origins *origins, bool can_overlay, const struct audience *audience,
                    struct provision **out, struct error *err)
{
    struct provision *provision = *out = xmalloc(sizeof(*provision));
    *provision = (struct provision){HEIR_INIT, .holder = -1};
    struct heir *heir = &provision->heir;
    heir->audience = *audience;
    heir->can_overlay = can_overlay;
    if (heir_open(origins, heir, err) < 0 || take_what_is_new(heir, err) < 0 ||
        roll_enlist(heir->roll, err) < 0)
        return -1;
    /* No other run may turn an overlay into a copy behind the plan's back. */
    if (heir->overlays.count == 0)
        fd_close(&heir->lock);
    return 0;
}

const struct strings *provision_aliases(const struct provision *provision)
{
    return &provision->heir.aliases;
}

static struct graft *add_graft(const struct heir *heir, const struct overlay *overlay,
                               struct grafts *grafts)
{
    CLEANUP(string_free) char *path = path_join(heir->origins->bounds.root, overlay->path);
    struct graft *graft = grafts_add(grafts, path, overlay->directory, overlay->upper);
    strings_add(&graft->lowers, overlay->lower);
    return graft;
}

static int unfold(struct provision *provision, const struct overlay *overlay, struct plan *plan,
                  struct error *err)
{
    struct heir *heir = &provision->heir;
    if (roll_has_company(heir->roll))
        return error_set(err, ERR_CONFLICT,
                         "this run needs a copy of %s in place of its overlay, and another run is "
                         "live in the worktree; wait for that, use another worktree, or end it if "
                         "it is an idle session: writ ps, then writ kill RUN",
                         overlay->path);
    CLEANUP(grafts_done) struct grafts own = {0};
    struct graft *graft = add_graft(heir, overlay, &own);
    if (!overlay_has_changes(overlay))
        graft->mount = open_without_links(AT_FDCWD, overlay->lower);
    else if (holder_mount(heir->roll, &provision->holder, &own, err) < 0)
        return -1;
    if (graft->mount < 0)
        return error_set(err, ERR_UNSUPPORTED,
                         "the worktree's %s is an overlay, which cannot be mounted now; to do "
                         "without it, remove %s",
                         overlay->path, overlay->directory);
    return intake_unfold(heir, overlay, graft->mount, plan->judge, err);
}

/* A folder that no live run has, and none has changed, is only late. */
static bool must_wait(const struct heir *heir, const struct overlay *overlay)
{
    return !overlay_has_changes(overlay) &&
           !checkout_has(heir->origins->bounds.root, overlay->path) &&
           intake_must_wait(heir, overlay->path);
}

static int list_overlays(struct provision *provision, struct plan *plan, bool *has_changed,
                         struct error *err)
{
    struct heir *heir = &provision->heir;
    for (size_t i = 0; i < heir->overlays.count; i++) {
        const struct overlay *overlay = &heir->overlays.items[i];
        enum fit fit = fit_of(heir, overlay, plan);
        if (fit == FIT_COPY && must_wait(heir, overlay))
            continue;
        if (fit != FIT_NONE)
            placing_sweep(heir->origins->bounds.root, overlay->path);
        if (fit == FIT_COPY) {
            *has_changed = true;
            if (unfold(provision, overlay, plan, err) < 0)
                return -1;
        } else if (fit != FIT_NONE) {
            add_graft(heir, overlay, &provision->grafts)->read_only = fit == FIT_READ_ONLY;
        }
    }
    return 0;
}

/* Copies what has no mount, and gives the rest a place. */
static int make_up(struct provision *provision, struct plan *plan, bool *has_changed,
                   struct error *err)
{
    struct heir *heir = &provision->heir;
    const char *root = heir->origins->bounds.root;
    for (size_t i = 0; i < provision->grafts.count; i++) {
        const struct graft *graft = &provision->grafts.items[i];
        const char *path = path_below(root, graft->path);
        int result = 0;
        if (graft->is_cache) {
            result = graft->mount < 0 ? home_caches_copy(heir, graft, err) : 0;
        } else if (graft->mount >= 0) {
            result = placing_make_directory(root, path, err);
        } else {
            *has_changed = true;
            result = unfold(provision, overlays_find(&heir->overlays, path), plan, err);
        }
        if (result < 0)
            return -1;
    }
    return 0;
}

static int settle_locked(struct provision *provision, struct plan *plan, bool *has_changed,
                         struct error *err)
{
    struct heir *heir = &provision->heir;
    struct grafts *grafts = &provision->grafts;
    if (list_overlays(provision, plan, has_changed, err) < 0)
        return -1;
    if (*has_changed)
        return 0;
    if (plan->manifest.mount_count > 0 && home_caches_list(heir, plan, grafts, err) < 0)
        return -1;
    if (heir->can_overlay && grafts->count > 0 &&
        holder_mount(heir->roll, &provision->holder, grafts, err) < 0)
        return -1;
    if (make_up(provision, plan, has_changed, err) < 0)
        return -1;
    return plan->manifest.mount_count > 0 ? node_settings_add(heir, &plan->manifest, err) : 0;
}

int provision_settle(struct provision *provision, struct plan *plan, bool *has_changed,
                     struct error *err)
{
    struct heir *heir = &provision->heir;
    *has_changed = false;
    grafts_done(&provision->grafts);
    if (heir_lock(heir, err) < 0 || settle_locked(provision, plan, has_changed, err) < 0)
        return -1;
    if (*has_changed) {
        overlays_read(heir->origins->state, &heir->overlays);
        return 0;
    }
    fd_close(&heir->lock);
    return 0;
}

const struct grafts *provision_grafts(const struct provision *provision)
{
    return &provision->grafts;
}

int provision_keeps(const struct provision *provision, struct path_judge *judge, struct error *err)
{
    const struct grafts *grafts = &provision->grafts;
    CLEANUP(overlays_done) struct overlays now = {0};
    overlays_read(provision->heir.origins->state, &now);
    for (const struct overlay *overlay = now.items; overlay < now.items + now.count; overlay++) {
        CLEANUP(string_free) char *path = path_join(judge->bounds.root, overlay->path);
        for (size_t i = 0; i < grafts->count; i++)
            if (strcmp(grafts->items[i].place, overlay->directory) == 0 &&
                !fit_reads_all(judge, overlay))
                return error_set(err, ERR_DENIED, "it may no longer read all of %s", path);
    }
    return 0;
}

static void describe(const struct heir *heir, struct strings *out)
{
    for (size_t i = 0; i < heir->put_off.count; i++)
        strings_adopt(out, xconcat("the main checkout now has ", heir->put_off.items[i]));
    if (heir->result_is_due)
        strings_add(out, "setup has made new dependencies");
    for (size_t i = 0; i < heir->overlays.count; i++) {
        const struct overlay *overlay = &heir->overlays.items[i];
        bool is_hosts = placing_look(heir->origins->bounds.root, overlay->path) == OCCUPANCY_TAKEN;
        const char *fact = is_hosts                           ? " has been installed on the host"
                           : access(overlay->lower, F_OK) < 0 ? " has lost its snapshot"
                                                              : " is new in the worktree";
        strings_adopt(out, xconcat(overlay->path, fact));
    }
}

void provision_describe(const struct provision *provision, struct strings *out)
{
    describe(&provision->heir, out);
}

int provision_foresee(struct origins *origins, struct strings *out, struct error *err)
{
    CLEANUP(heir_done) struct heir heir = HEIR_INIT;
    heir.audience.terminal = -1;
    heir.only_looks = true;
    if (heir_open(origins, &heir, err) < 0 || intake_from_main(&heir, err) < 0)
        return -1;
    describe(&heir, out);
    return 0;
}

void provision_tidy(struct provision *provision)
{
    if (provision)
        grafts_tidy(&provision->grafts);
}

void provision_leave(struct provision *provision)
{
    if (!provision)
        return;
    struct error ignored;
    struct heir *heir = &provision->heir;
    heir->audience = (struct audience){.terminal = -1};
    provision_tidy(provision);
    if (heir->roll >= 0 && heir_lock(heir, &ignored) == 0 && !roll_has_company(heir->roll)) {
        overlays_read(heir->origins->state, &heir->overlays);
        for (size_t i = 0; i < heir->overlays.count; i++)
            placing_remove_directory(heir->origins->bounds.root, heir->overlays.items[i].path);
    }
    fd_close(&heir->roll);
    fd_close(&heir->lock);
}

void provision_free(struct provision **provision)
{
    struct provision *freed = TAKE(*provision);
    if (!freed)
        return;
    grafts_done(&freed->grafts);
    heir_done(&freed->heir);
    fd_close(&freed->holder);
    free(freed);
}

static void print_notice(void *unused, const char *message)
{
    (void)unused;
    text_print(stderr, "writ: %s\n", message);
}

struct visit {
    char *home;
    struct origins *origins;
    struct heir heir;
};

#define VISIT_INIT        \
    {                     \
        .heir = HEIR_INIT \
    }

static int visit_open(struct worktree *worktree, const char *writ_home, struct visit *out,
                      struct error *err)
{
    if (home_of_user(&out->home, err) < 0)
        return -1;
    out->origins = origins_new(worktree, out->home, writ_home);
    out->heir.audience =
        (struct audience){isatty(STDERR_FILENO) ? STDERR_FILENO : -1, .notice = print_notice};
    return heir_open(out->origins, &out->heir, err);
}

static void visit_done(struct visit *visit)
{
    heir_done(&visit->heir);
    origins_free(&visit->origins);
    string_free(&visit->home);
}

int provision_ahead(struct worktree *worktree, const char *writ_home, const struct backend *backend,
                    struct error *err)
{
    CLEANUP(visit_done) struct visit visit = VISIT_INIT;
    if (visit_open(worktree, writ_home, &visit, err) < 0)
        return -1;
    visit.heir.can_overlay = backend_can_overlay(backend);
    return take_what_is_new(&visit.heir, err);
}

int provision_decline(struct worktree *worktree, const char *writ_home, struct error *err)
{
    CLEANUP(visit_done) struct visit visit = VISIT_INIT;
    if (visit_open(worktree, writ_home, &visit, err) < 0)
        return -1;
    visit.heir.declines = true;
    return heir_save(&visit.heir, err);
}

/* No path of a folder, which is the other kind of key, begins so. */
static char *key_of_setup(const char *key)
{
    return xconcat("setup ", key);
}

int provision_store_result(struct worktree *worktree, const char *writ_home, const char *key,
                           struct error *err)
{
    CLEANUP(visit_done) struct visit visit = VISIT_INIT;
    CLEANUP(string_free) char *name = key_of_setup(key);
    return visit_open(worktree, writ_home, &visit, err) < 0 ? -1
                                                            : result_store(&visit.heir, name, err);
}

bool provision_has_result(const char *writ_home, const char *repo, const char *key)
{
    CLEANUP(string_free) char *store = snapshots_of(writ_home, repo);
    CLEANUP(string_free) char *name = key_of_setup(key);
    CLEANUP(snapshot_done) struct snapshot result = {0};
    return snapshot_find(store, name, &result);
}

int provision_adopt_result(struct worktree *worktree, const char *writ_home, const char *key,
                           struct error *err)
{
    CLEANUP(visit_done) struct visit visit = VISIT_INIT;
    CLEANUP(string_free) char *name = key_of_setup(key);
    return visit_open(worktree, writ_home, &visit, err) < 0 ? -1
                                                            : result_adopt(&visit.heir, name, err);
}
