#include "executor/workspace/provision.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/home.h"
#include "base/path.h"
#include "base/text.h"
#include "executor/workspace/inherit/home_caches.h"
#include "executor/workspace/inherit/intake.h"
#include "executor/workspace/inherit/live_runs.h"
#include "executor/workspace/inherit/node_settings.h"
#include "executor/workspace/inherit/overlay_fit.h"
#include "executor/workspace/inherit/placing.h"
#include "executor/workspace/inherit/results.h"
#include "git/repo/checkout.h"
#include "jail/shared/mount_api.h"

struct provision {
    struct inheritor inheritor;
    int holder;
    struct overlay_mounts overlay_mounts;
};

static int take_what_is_new(struct inheritor *inheritor, struct error *err)
{
    bool is_alone = !live_runs_has_company(inheritor->live_runs);
    if (is_alone)
        intake_forget_lost(inheritor);
    if (is_alone && placing_tidy(inheritor, err) < 0)
        return -1;
    if (inheritor->result_is_due && !is_alone)
        reporter_notice(&inheritor->reporter,
                        "the worktree keeps its earlier dependencies until the "
                        "runs in it have ended");
    else if (inheritor->result_is_due && result_take(inheritor, err) < 0)
        return -1;
    return intake_from_main(inheritor, err);
}

int provision_begin(struct origins *origins, bool can_overlay, const struct reporter *reporter,
                    struct provision **out, struct error *err)
{
    struct provision *provision = *out = xmalloc(sizeof(*provision));
    *provision = (struct provision){INHERITOR_INIT, .holder = -1};
    struct inheritor *inheritor = &provision->inheritor;
    inheritor->reporter = *reporter;
    inheritor->can_overlay = can_overlay;
    if (inheritor_open(origins, inheritor, err) < 0 || take_what_is_new(inheritor, err) < 0 ||
        live_runs_enlist(inheritor->live_runs, err) < 0)
        return -1;
    /* No other run may turn an overlay into a copy behind the plan's back. */
    if (inheritor->overlays.count == 0)
        fd_close(&inheritor->lock);
    return 0;
}

const struct strings *provision_aliases(const struct provision *provision)
{
    return &provision->inheritor.aliases;
}

static struct overlay_mount *add_overlay_mount(const struct inheritor *inheritor,
                                               const struct overlay *overlay,
                                               struct overlay_mounts *overlay_mounts)
{
    CLEANUP(string_free) char *path = path_join(inheritor->origins->bounds.root, overlay->path);
    struct overlay_mount *overlay_mount =
        overlay_mounts_add(overlay_mounts, path, overlay->directory, overlay->upper);
    strings_add(&overlay_mount->lowers, overlay->lower);
    return overlay_mount;
}

static int unfold(struct provision *provision, const struct overlay *overlay, struct plan *plan,
                  struct error *err)
{
    struct inheritor *inheritor = &provision->inheritor;
    if (live_runs_has_company(inheritor->live_runs))
        return error_set(err, ERR_CONFLICT,
                         "this run needs a copy of %s in place of its overlay, and another run is "
                         "live in the worktree; wait for that, use another worktree, or end it if "
                         "it is an idle session: writ ps, then writ kill RUN",
                         overlay->path);
    CLEANUP(overlay_mounts_done) struct overlay_mounts own = {0};
    struct overlay_mount *overlay_mount = add_overlay_mount(inheritor, overlay, &own);
    if (!overlay_has_changes(overlay))
        overlay_mount->mount = open_without_links(AT_FDCWD, overlay->lower);
    else if (overlay_namespace_mount(inheritor->live_runs, &provision->holder, &own, err) < 0)
        return -1;
    if (overlay_mount->mount < 0)
        return error_set(err, ERR_UNSUPPORTED,
                         "the worktree's %s is an overlay, which cannot be mounted now; to do "
                         "without it, remove %s",
                         overlay->path, overlay->directory);
    return intake_unfold(inheritor, overlay, overlay_mount->mount, plan->judge, err);
}

/* A folder that no live run has, and none has changed, is only late. */
static bool must_wait(const struct inheritor *inheritor, const struct overlay *overlay)
{
    return !overlay_has_changes(overlay) &&
           !checkout_has(inheritor->origins->bounds.root, overlay->path) &&
           intake_must_wait(inheritor, overlay->path);
}

static int list_overlays(struct provision *provision, struct plan *plan, bool *has_changed,
                         struct error *err)
{
    struct inheritor *inheritor = &provision->inheritor;
    for (size_t i = 0; i < inheritor->overlays.count; i++) {
        const struct overlay *overlay = &inheritor->overlays.items[i];
        enum overlay_fit fit = overlay_fit_of(inheritor, overlay, plan);
        if (fit == FIT_COPY && must_wait(inheritor, overlay))
            continue;
        if (fit != FIT_NONE)
            placing_sweep(inheritor->origins->bounds.root, overlay->path);
        if (fit == FIT_COPY) {
            *has_changed = true;
            if (unfold(provision, overlay, plan, err) < 0)
                return -1;
        } else if (fit != FIT_NONE) {
            add_overlay_mount(inheritor, overlay, &provision->overlay_mounts)->read_only =
                fit == FIT_READ_ONLY;
        }
    }
    return 0;
}

/* Copies what has no mount, and gives the rest a place. */
static int make_up(struct provision *provision, struct plan *plan, bool *has_changed,
                   struct error *err)
{
    struct inheritor *inheritor = &provision->inheritor;
    const char *root = inheritor->origins->bounds.root;
    for (size_t i = 0; i < provision->overlay_mounts.count; i++) {
        const struct overlay_mount *overlay_mount = &provision->overlay_mounts.items[i];
        const char *path = path_below(root, overlay_mount->path);
        int result = 0;
        if (overlay_mount->is_cache) {
            result = overlay_mount->mount < 0 ? home_caches_copy(inheritor, overlay_mount, err) : 0;
        } else if (overlay_mount->mount >= 0) {
            result = placing_make_directory(root, path, err);
        } else {
            *has_changed = true;
            result = unfold(provision, overlays_find(&inheritor->overlays, path), plan, err);
        }
        if (result < 0)
            return -1;
    }
    return 0;
}

static int settle_locked(struct provision *provision, struct plan *plan, bool *has_changed,
                         struct error *err)
{
    struct inheritor *inheritor = &provision->inheritor;
    struct overlay_mounts *overlay_mounts = &provision->overlay_mounts;
    if (list_overlays(provision, plan, has_changed, err) < 0)
        return -1;
    if (*has_changed)
        return 0;
    if (plan->manifest.mount_count > 0 &&
        home_caches_list(inheritor, plan, overlay_mounts, err) < 0)
        return -1;
    if (inheritor->can_overlay && overlay_mounts->count > 0 &&
        overlay_namespace_mount(inheritor->live_runs, &provision->holder, overlay_mounts, err) < 0)
        return -1;
    if (make_up(provision, plan, has_changed, err) < 0)
        return -1;
    return plan->manifest.mount_count > 0 ? node_settings_add(inheritor, &plan->manifest, err) : 0;
}

int provision_settle(struct provision *provision, struct plan *plan, bool *has_changed,
                     struct error *err)
{
    struct inheritor *inheritor = &provision->inheritor;
    *has_changed = false;
    overlay_mounts_done(&provision->overlay_mounts);
    if (inheritor_lock(inheritor, err) < 0 || settle_locked(provision, plan, has_changed, err) < 0)
        return -1;
    if (*has_changed) {
        overlays_read(inheritor->origins->state, &inheritor->overlays);
        return 0;
    }
    fd_close(&inheritor->lock);
    return 0;
}

const struct overlay_mounts *provision_overlay_mounts(const struct provision *provision)
{
    return &provision->overlay_mounts;
}

int provision_keeps(const struct provision *provision, struct path_judge *judge, struct error *err)
{
    const struct overlay_mounts *overlay_mounts = &provision->overlay_mounts;
    CLEANUP(overlays_done) struct overlays now = {0};
    overlays_read(provision->inheritor.origins->state, &now);
    for (const struct overlay *overlay = now.items; overlay < now.items + now.count; overlay++) {
        CLEANUP(string_free) char *path = path_join(judge->bounds.root, overlay->path);
        for (size_t i = 0; i < overlay_mounts->count; i++)
            if (strcmp(overlay_mounts->items[i].place, overlay->directory) == 0 &&
                !overlay_fit_reads_all(judge, overlay))
                return error_set(err, ERR_DENIED, "it may no longer read all of %s", path);
    }
    return 0;
}

static void describe(const struct inheritor *inheritor, struct strings *out)
{
    for (size_t i = 0; i < inheritor->put_off.count; i++)
        strings_adopt(out, xconcat("the main checkout now has ", inheritor->put_off.items[i]));
    if (inheritor->result_is_due)
        strings_add(out, "setup has made new dependencies");
    for (size_t i = 0; i < inheritor->overlays.count; i++) {
        const struct overlay *overlay = &inheritor->overlays.items[i];
        bool is_hosts =
            placing_look(inheritor->origins->bounds.root, overlay->path) == OCCUPANCY_TAKEN;
        const char *fact = is_hosts                           ? " has been installed on the host"
                           : access(overlay->lower, F_OK) < 0 ? " has lost its snapshot"
                                                              : " is new in the worktree";
        strings_adopt(out, xconcat(overlay->path, fact));
    }
}

void provision_describe(const struct provision *provision, struct strings *out)
{
    describe(&provision->inheritor, out);
}

int provision_foresee(struct origins *origins, struct strings *out, struct error *err)
{
    CLEANUP(inheritor_done) struct inheritor inheritor = INHERITOR_INIT;
    inheritor.reporter.terminal = -1;
    inheritor.only_looks = true;
    if (inheritor_open(origins, &inheritor, err) < 0 || intake_from_main(&inheritor, err) < 0)
        return -1;
    describe(&inheritor, out);
    return 0;
}

void provision_tidy(struct provision *provision)
{
    if (provision)
        overlay_mounts_tidy(&provision->overlay_mounts);
}

void provision_leave(struct provision *provision)
{
    if (!provision)
        return;
    struct error ignored;
    struct inheritor *inheritor = &provision->inheritor;
    inheritor->reporter = (struct reporter){.terminal = -1};
    provision_tidy(provision);
    if (inheritor->live_runs >= 0 && inheritor_lock(inheritor, &ignored) == 0 &&
        !live_runs_has_company(inheritor->live_runs)) {
        overlays_read(inheritor->origins->state, &inheritor->overlays);
        for (size_t i = 0; i < inheritor->overlays.count; i++)
            placing_remove_directory(inheritor->origins->bounds.root,
                                     inheritor->overlays.items[i].path);
    }
    fd_close(&inheritor->live_runs);
    fd_close(&inheritor->lock);
}

void provision_free(struct provision **provision)
{
    struct provision *freed = TAKE(*provision);
    if (!freed)
        return;
    overlay_mounts_done(&freed->overlay_mounts);
    inheritor_done(&freed->inheritor);
    fd_close(&freed->holder);
    free(freed);
}

static void print_notice(void *unused, const char *message)
{
    (void)unused;
    text_print(stderr, "writ: %s\n", message);
}

struct provision_visit {
    char *home;
    struct origins *origins;
    struct inheritor inheritor;
};

#define VISIT_INIT                  \
    {                               \
        .inheritor = INHERITOR_INIT \
    }

static int visit_open(struct worktree *worktree, const char *writ_home, struct provision_visit *out,
                      struct error *err)
{
    if (home_of_user(&out->home, err) < 0)
        return -1;
    out->origins = origins_new(worktree, out->home, writ_home);
    out->inheritor.reporter =
        (struct reporter){isatty(STDERR_FILENO) ? STDERR_FILENO : -1, .notice = print_notice};
    return inheritor_open(out->origins, &out->inheritor, err);
}

static void visit_done(struct provision_visit *visit)
{
    inheritor_done(&visit->inheritor);
    origins_free(&visit->origins);
    string_free(&visit->home);
}

int provision_ahead(struct worktree *worktree, const char *writ_home, const struct backend *backend,
                    struct error *err)
{
    CLEANUP(visit_done) struct provision_visit visit = VISIT_INIT;
    if (visit_open(worktree, writ_home, &visit, err) < 0)
        return -1;
    visit.inheritor.can_overlay = backend_can_overlay(backend);
    return take_what_is_new(&visit.inheritor, err);
}

int provision_decline(struct worktree *worktree, const char *writ_home, struct error *err)
{
    CLEANUP(visit_done) struct provision_visit visit = VISIT_INIT;
    if (visit_open(worktree, writ_home, &visit, err) < 0)
        return -1;
    visit.inheritor.declines = true;
    return inheritor_save(&visit.inheritor, err);
}

/* No path of a folder, which is the other kind of key, begins so. */
static char *key_of_setup(const char *key)
{
    return xconcat("setup ", key);
}

int provision_store_result(struct worktree *worktree, const char *writ_home, const char *key,
                           struct error *err)
{
    CLEANUP(visit_done) struct provision_visit visit = VISIT_INIT;
    CLEANUP(string_free) char *name = key_of_setup(key);
    return visit_open(worktree, writ_home, &visit, err) < 0
               ? -1
               : result_store(&visit.inheritor, name, err);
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
    CLEANUP(visit_done) struct provision_visit visit = VISIT_INIT;
    CLEANUP(string_free) char *name = key_of_setup(key);
    return visit_open(worktree, writ_home, &visit, err) < 0
               ? -1
               : result_adopt(&visit.inheritor, name, err);
}
