#include "executor/workspace/inherit/home_caches.h"

#include <fcntl.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "executor/manifest/caches.h"
#include "executor/workspace/inherit/placing.h"
#include "executor/workspace/inherit/results.h"
#include "git/repo/beneath.h"
#include "git/repo/checkout.h"
#include "jail/shared/mount_api.h"

#define PNPM_SETTINGS ".config/pnpm/rc"

static const char *private_home(const struct inheritor *inheritor)
{
    return worktree_layout(inheritor->origins->worktree)->home;
}

/* Left to itself, pnpm starts a new store in the worktree, since that is a mount of its own. */
static void name_pnpm_store(const struct inheritor *inheritor, const char *path, const char *store,
                            struct manifest *manifest)
{
    struct error it_is_only_slower;
    if (!text_ends_with(path, "pnpm/store"))
        return;
    manifest_set_variable(manifest, "pnpm_config_store_dir", store);
    CLEANUP(fd_close) int home = open_without_links(AT_FDCWD, private_home(inheritor));
    CLEANUP(string_free) char *setting = xconcat("store-dir=~/", path, "\n");
    if (!beneath_has(home, PNPM_SETTINGS))
        (void)!beneath_write(home, PNPM_SETTINGS, span_of(setting), &it_is_only_slower);
}

static int add(struct inheritor *inheritor, const struct snapshot *result, const char *path,
               const char *users, struct plan *plan, struct overlay_mounts *out, struct error *err)
{
    CLEANUP(string_free) char *inside = path_join(inheritor->origins->bounds.home, path);
    CLEANUP(string_free) char *setups = NULL;
    if ((!(result->directory && result_find_cache(result, path, &setups)) && !users) ||
        !caches_lie_in_private_home(&plan->manifest, inside, private_home(inheritor)))
        return 0;
    /* A worker that has put a file in the way does without. */
    if (placing_make_directory(private_home(inheritor), path, err) < 0)
        return err->code == ERR_CONFLICT ? 0 : -1;

    CLEANUP(string_free) char *name = text_percent_encode(path);
    CLEANUP(string_free) char *place = xconcat(inheritor->directory, "/caches/", name);
    CLEANUP(string_free) char *upper = path_join(private_home(inheritor), path);
    struct overlay_mount *overlay_mount = overlay_mounts_add(out, inside, place, upper);
    overlay_mount->is_cache = true;
    if (setups)
        strings_add(&overlay_mount->lowers, setups);
    if (users)
        strings_add(&overlay_mount->lowers, users);
    name_pnpm_store(inheritor, path, inside, &plan->manifest);
    return directory_make(place, err);
}

/* A build cache holds the source in another form. The denies of writ.json have bound setup too. */
static bool reads_what_setup_has(struct path_judge *judge)
{
    const struct cursor *root = path_judge_look(judge, judge->bounds.root);
    for (size_t i = 0; i < root->thread_count; i++) {
        const struct path_rule *rule = root->threads[i].rule;
        if (rule->role == ROLE_DENY_READ && rule->kind != DENY_PERSONAL && !rule->of_project)
            return false;
    }
    return cursor_access(root) > ACCESS_NONE;
}

int home_caches_list(struct inheritor *inheritor, struct plan *plan, struct overlay_mounts *out,
                     struct error *err)
{
    CLEANUP(snapshot_done) struct snapshot result = {0};
    bool has_result = result_open(inheritor, &result);
    for (size_t i = 0; i < plan->caches.count; i++) {
        const struct cache_right *cache = &plan->caches.items[i];
        CLEANUP(string_free) char *inside = path_join(inheritor->origins->bounds.home, cache->path);
        bool is_given = cache->users || (has_result && caches_may_read(plan->judge, inside));
        if (is_given && add(inheritor, &result, cache->path, cache->users, plan, out, err) < 0)
            return -1;
    }
    if (!has_result || !reads_what_setup_has(plan->judge))
        return 0;
    for (const char *const *path = caches_of_builds; *path; path++)
        if (add(inheritor, &result, *path, NULL, plan, out, err) < 0)
            return -1;
    return 0;
}

int home_caches_copy(struct inheritor *inheritor, const struct overlay_mount *overlay_mount,
                     struct error *err)
{
    const char *path = path_below(private_home(inheritor), overlay_mount->upper);
    if (checkout_has(overlay_mount->place, "considered") ||
        placing_look(private_home(inheritor), path) != OCCUPANCY_FREE)
        return 0;
    CLEANUP(fd_close) int source = open_without_links(AT_FDCWD, overlay_mount->lowers.items[0]);
    CLEANUP(folder_scan_done)
    struct folder_scan scan = folder_scan_take(source, HOME_CACHES_COPY_ENTRIES);
    if (scan.entries >= HOME_CACHES_COPY_ENTRIES || scan.bytes > HOME_CACHES_COPY_BYTES)
        reporter_notice(&inheritor->reporter,
                        "~/%s starts empty: it is too large to copy, and there is no overlay here",
                        path);
    else if (placing_copy(inheritor, private_home(inheritor), (struct tree_copy){.name = path},
                          source, err) < 0)
        return -1;
    (void)!link_replace(overlay_mount->place, "considered", ".");
    return 0;
}
