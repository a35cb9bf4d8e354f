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

static const char *private_home(const struct heir *heir)
{
    return worktree_layout(heir->origins->worktree)->home;
}

/* Left to itself, pnpm starts a new store in the worktree, since that is a mount of its own. */
static void name_pnpm_store(const struct heir *heir, const char *path, const char *store,
                            struct manifest *manifest)
{
    struct error it_is_only_slower;
    if (!text_ends_with(path, "pnpm/store"))
        return;
    manifest_set_variable(manifest, "pnpm_config_store_dir", store);
    CLEANUP(fd_close) int home = open_without_links(AT_FDCWD, private_home(heir));
    CLEANUP(string_free) char *setting = xconcat("store-dir=~/", path, "\n");
    if (!beneath_has(home, PNPM_SETTINGS))
        (void)!beneath_write(home, PNPM_SETTINGS, span_of(setting), &it_is_only_slower);
}

static int add(struct heir *heir, const struct snapshot *result, const char *path,
               const char *users, struct plan *plan, struct grafts *out, struct error *err)
{
    CLEANUP(string_free) char *inside = path_join(heir->origins->bounds.home, path);
    CLEANUP(string_free) char *setups = NULL;
    if ((!(result->directory && result_find_cache(result, path, &setups)) && !users) ||
        !caches_lie_in_private_home(&plan->manifest, inside, private_home(heir)))
        return 0;
    /* A worker that has put a file in the way does without. */
    if (placing_make_directory(private_home(heir), path, err) < 0)
        return err->code == ERR_CONFLICT ? 0 : -1;

    CLEANUP(string_free) char *name = text_percent_encode(path);
    CLEANUP(string_free) char *place = xconcat(heir->directory, "/caches/", name);
    CLEANUP(string_free) char *upper = path_join(private_home(heir), path);
    struct graft *graft = grafts_add(out, inside, place, upper);
    graft->is_cache = true;
    if (setups)
        strings_add(&graft->lowers, setups);
    if (users)
        strings_add(&graft->lowers, users);
    name_pnpm_store(heir, path, inside, &plan->manifest);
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

int home_caches_list(struct heir *heir, struct plan *plan, struct grafts *out, struct error *err)
{
    CLEANUP(snapshot_done) struct snapshot result = {0};
    bool has_result = result_open(heir, &result);
    for (size_t i = 0; i < plan->caches.count; i++) {
        const struct cache_right *cache = &plan->caches.items[i];
        CLEANUP(string_free) char *inside = path_join(heir->origins->bounds.home, cache->path);
        bool is_given = cache->users || (has_result && caches_may_read(plan->judge, inside));
        if (is_given && add(heir, &result, cache->path, cache->users, plan, out, err) < 0)
            return -1;
    }
    if (!has_result || !reads_what_setup_has(plan->judge))
        return 0;
    for (const char *const *path = caches_of_builds; *path; path++)
        if (add(heir, &result, *path, NULL, plan, out, err) < 0)
            return -1;
    return 0;
}

int home_caches_copy(struct heir *heir, const struct graft *graft, struct error *err)
{
    const char *path = path_below(private_home(heir), graft->upper);
    if (checkout_has(graft->place, "considered") ||
        placing_look(private_home(heir), path) != OCCUPANCY_FREE)
        return 0;
    CLEANUP(fd_close) int source = open_without_links(AT_FDCWD, graft->lowers.items[0]);
    CLEANUP(survey_done) struct survey survey = survey_take(source, HOME_CACHES_COPY_ENTRIES);
    if (survey.entries >= HOME_CACHES_COPY_ENTRIES || survey.bytes > HOME_CACHES_COPY_BYTES)
        audience_notice(&heir->audience,
                        "~/%s starts empty: it is too large to copy, and there is no overlay here",
                        path);
    else if (placing_copy(heir, private_home(heir), (struct tree_copy){.name = path}, source, err) <
             0)
        return -1;
    (void)!link_replace(graft->place, "considered", ".");
    return 0;
}
