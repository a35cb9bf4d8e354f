#include "executor/manifest/plan.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/path.h"
#include "executor/manifest/aliases.h"
#include "executor/manifest/devices.h"
#include "executor/manifest/environment.h"
#include "executor/manifest/tool_configs.h"
#include "executor/manifest/tree_walk.h"
#include "policy/pattern/glob.h"

#define TEAMS MANIFEST_RUNTIME "/teams"

static int check_root(const struct path_bounds *bounds, struct error *err)
{
    if (path_below(bounds->writ_home, bounds->root))
        return error_set(err, ERR_USAGE, "cannot run in %s, which holds Writ's own state",
                         bounds->root);
    if (strcmp(bounds->root, "/") == 0)
        return error_set(err, ERR_USAGE,
                         "cannot use / as a worktree; run from a project's directory");
    return 0;
}

/* Walks the host and the worktree, again whenever a link has carried a deny somewhere new. */
static int walk_both(struct path_judge *judge, struct tree_walk *host, struct tree_walk *worktree,
                     struct error *err)
{
    while (tree_walk_from(host, judge, "/") ||
           tree_walk_from(worktree, judge, judge->bounds.root)) {
        tree_walk_done(host);
        tree_walk_done(worktree);
    }
    if (host->found.mount_count + worktree->found.mount_count > MANIFEST_MAX_MOUNTS)
        return error_set(err, ERR_TOO_LARGE,
                         "the token's paths need more than %d mounts; name directories instead of "
                         "patterns that match many files",
                         MANIFEST_MAX_MOUNTS);
    return 0;
}

static void adopt(struct plan *plan, const struct tree_walk *walk)
{
    for (size_t i = 0; i < walk->found.mount_count; i++) {
        const struct mount *mount = &walk->found.mounts[i];
        manifest_add(&plan->manifest, mount->kind, mount->path, mount->source);
    }
}

/* The access to the host's `path`. A private place gives none. */
static enum access access_at(const struct manifest *manifest, const char *path)
{
    const struct mount *mount = manifest_find(manifest, manifest->mount_count, path);
    if (!mount || (mount->kind != MOUNT_SHARED && strcmp(mount->path, mount->source) != 0))
        return ACCESS_NONE;
    if (mount->kind == MOUNT_WRITE || mount->kind == MOUNT_SHARED || mount->kind == MOUNT_DEVICE)
        return ACCESS_WRITE;
    return mount->kind == MOUNT_READ ? ACCESS_READ : ACCESS_NONE;
}

/* For git, which has its own ways with a `.git`. */
static void list_relative(const char *root, const struct strings *paths, struct strings *out)
{
    for (size_t i = 0; i < paths->count; i++) {
        const char *relative = path_below(root, paths->items[i]);
        if (relative[0] && !glob_path_matches(span_of("**/.git"), span_of(relative)))
            strings_add(out, relative);
    }
    strings_sort_unique(out);
}

static void adopt_worktree(struct plan *plan, const struct plan_setting *setting,
                           const struct tree_walk *walk)
{
    const struct path_bounds *bounds = setting->bounds;
    const struct strings *aliases = setting->aliases ? setting->aliases : &(struct strings){0};
    /*
     * Without these, a write beside the worktree could land in the private home and seem to work.
     */
    if (strcmp(bounds->root, bounds->repo) != 0 && !strings_contain(aliases, bounds->repo))
        manifest_add(&plan->manifest, MOUNT_FRAME, bounds->repo, NULL);
    if (path_below(bounds->siblings, bounds->root))
        manifest_add(&plan->manifest, MOUNT_FRAME, bounds->siblings, NULL);
    aliases_frame(&plan->manifest, aliases, bounds->root);
    if (access_at(&walk->found, bounds->root) == ACCESS_NONE)
        manifest_add(&plan->manifest, MOUNT_FRAME, bounds->root, NULL);
    adopt(plan, walk);
    aliases_link(&plan->manifest, aliases, bounds->root);
    list_relative(bounds->root, &walk->unreadable, &plan->hidden);
    list_relative(bounds->root, &walk->frozen, &plan->frozen);

    CLEANUP(string_free) char *git = path_join(bounds->root, ".git");
    plan->shows_git =
        walk->found.mount_count > 0 && !path_judge_look(plan->judge, git)->read_denial;
}

static bool is_hosts_and_writable(const struct mount *mount)
{
    return mount->kind == MOUNT_WRITE && !mount_is_moved(mount);
}

/* A Landlock rule holds across the mounts below it, so a private place around one is guarded too.
 */
static void mark_guarded(struct manifest *manifest)
{
    struct mount *end = manifest->mounts + manifest->mount_count;
    for (struct mount *mount = manifest->mounts; mount < end; mount++) {
        mount->guarded = is_hosts_and_writable(mount);
        if (mount->kind != MOUNT_WRITE && mount->kind != MOUNT_SCRATCH)
            continue;
        for (const struct mount *inner = mount + 1; inner < end && !mount->guarded; inner++)
            mount->guarded = is_hosts_and_writable(inner) && path_below(mount->path, inner->path);
    }
}

/* Mount points inside the private home are made only under its lock. */
static size_t count_ready(const struct manifest *manifest, const char *home)
{
    for (size_t i = 0; i < manifest->mount_count; i++) {
        const char *relative = path_below(home, manifest->mounts[i].path);
        if (relative && relative[0])
            return i;
    }
    return manifest->mount_count;
}

static int add_files(const struct plan_setting *setting, struct plan *plan, struct error *err)
{
    const struct path_bounds *bounds = setting->bounds;
    CLEANUP(strings_done) struct strings places = {0};
    strings_add(&places, "/tmp");
    manifest_add(&plan->manifest, MOUNT_SCRATCH, "/tmp", NULL);
    if (strcmp(bounds->home, "/") != 0) {
        strings_add(&places, bounds->home);
        manifest_add(&plan->manifest, MOUNT_WRITE, bounds->home, setting->private_home);
    }

    CLEANUP(string_free) char *blank = path_join(setting->state, PLAN_BLANK);
    CLEANUP(listings_free) struct listings *listings = listings_load(setting->state, bounds->root);
    CLEANUP(tree_walk_done)
    struct tree_walk host = {listings, .private_places = &places, .may_ask = setting->guarded};
    /* A name has other spellings where case is ignored, and only a mount holds for them all. */
    CLEANUP(tree_walk_done)
    struct tree_walk worktree = {listings,
                                 .blank = blank,
                                 .lists_frames = true,
                                 .may_ask = setting->guarded,
                                 .guarded = setting->guarded && !bounds->ignores_case,
                                 .outline = setting->outline};
    if (check_root(bounds, err) < 0 || walk_both(plan->judge, &host, &worktree, err) < 0)
        return -1;
    listings_save(listings);

    adopt(plan, &host);
    tool_configs_hide(&plan->manifest, bounds->toolchains, setting->state);
    plan->ready_mounts = count_ready(&plan->manifest, bounds->home);
    /* Worktrees that are made during the run must not appear in a granted directory. */
    if (bounds->foreign->count > 0 && access_at(&plan->manifest, bounds->siblings) > ACCESS_NONE) {
        manifest_add(&plan->manifest, MOUNT_HIDE, bounds->siblings, NULL);
        plan->missing_siblings = xstrdup(bounds->siblings);
    }
    adopt_worktree(plan, setting, &worktree);
    devices_add(plan->judge, &plan->manifest);
    caches_find(plan->judge, &plan->caches);
    if (setting->guarded) {
        mark_guarded(&plan->manifest);
        return 0;
    }
    strings_add_all(&plan->denied, &worktree.unreadable);
    strings_add_all(&plan->denied, &worktree.frozen);
    strings_sort_unique(&plan->denied);
    strings_add_all(&plan->covered, &plan->denied);
    for (size_t i = 0; i < host.found.mount_count; i++)
        if (host.found.mounts[i].kind == MOUNT_HIDE)
            strings_add(&plan->covered, host.found.mounts[i].path);
    strings_sort_unique(&plan->covered);
    return 0;
}

/* Mounts the team that was asked for and each that the token names. One of them is the default. */
static void add_teams(const struct grant *grant, const struct plan_setting *setting,
                      struct plan *plan)
{
    CLEANUP(strings_done) struct strings teams = {0};
    grant_literals(grant, ACTION_TEAM, &teams);
    if (setting->team && !strings_contain(&teams, setting->team))
        strings_add(&teams, setting->team);

    for (size_t i = 0; i < teams.count; i++) {
        struct error refusal;
        /* An ask for the team that was named has been answered at admission. */
        bool named = setting->team && strcmp(setting->team, teams.items[i]) == 0;
        if (grant_require(grant, ACTION_TEAM, teams.items[i], NULL, &refusal) < 0 &&
            !(named && refusal.code == ERR_NEEDS_APPROVAL))
            continue;
        CLEANUP(string_free) char *inside = path_join(TEAMS, teams.items[i]);
        char *outside = xasprintf("%s/teams/%s", setting->bounds->writ_home, teams.items[i]);
        manifest_add(&plan->manifest, MOUNT_SHARED, inside, outside);
        strings_adopt(&plan->team_directories, outside);
        if (setting->team ? named : plan->team_directories.count == 1)
            manifest_set_variable(&plan->manifest, "WRIT_TEAM_DIR",
                                  setting->isolated ? inside : outside);
    }
}

/* Keeps $HOME as the caller spells it, if that leads to the same place: PATH is spelled so too. */
static void set_home(const struct plan_setting *setting, struct manifest *manifest)
{
    const char *spelled = environment_get(setting->environment, "HOME");
    CLEANUP(string_free) char *real = spelled ? realpath(spelled, NULL) : NULL;
    CLEANUP(string_free) char *normal = path_normalize(spelled ? spelled : "");
    const struct mount *outer = manifest_find(manifest, manifest->mount_count, normal);
    bool linked = normal[0] == '/' && real && strcmp(real, setting->bounds->home) == 0 &&
                  strcmp(normal, real) != 0;
    if (linked && (!outer || outer->kind == MOUNT_SCRATCH))
        manifest_add(manifest, MOUNT_LINK, normal, real);
    else
        linked = false;
    manifest_set_variable(manifest, "HOME", linked ? normal : setting->bounds->home);
}

const char *plan_start(const struct plan *plan, const struct plan_setting *setting,
                       const char *directory)
{
    bool inside = directory && path_below(setting->bounds->root, directory) &&
                  (!setting->isolated || access_at(&plan->manifest, directory) > ACCESS_NONE);
    return inside ? directory : setting->bounds->root;
}

int plan_make(const struct grant *grant, const struct plan_setting *setting, struct plan *out,
              struct error *err)
{
    CLEANUP(plan_done) struct plan plan = {0};
    plan.judge = xcalloc(1, sizeof(*plan.judge));
    struct path_bounds bounds = *setting->bounds;
    bounds.omits_caches = true;
    if (path_judge_open(grant, &bounds, plan.judge, err) < 0 ||
        (setting->isolated && add_files(setting, &plan, err) < 0))
        return -1;

    plan.manifest.directory = xstrdup(plan_start(&plan, setting, setting->directory));
    environment_pass(grant, setting->environment, &plan.manifest);
    if (setting->aliases)
        aliases_restate_variables(&plan.manifest, setting->aliases, bounds.root);
    manifest_set_variable(&plan.manifest, "PWD", plan.manifest.directory);
    set_home(setting, &plan.manifest);
    add_teams(grant, setting, &plan);

    *out = plan;
    plan = (struct plan){0};
    return 0;
}

int plan_keeps(const struct plan *before, const struct plan *after, struct error *err)
{
    /* Access changes only at a mount, so those are all the places to compare. */
    const struct manifest *both[] = {&before->manifest, &after->manifest};
    for (size_t side = 0; side < COUNT(both); side++) {
        for (size_t i = 0; i < both[side]->mount_count; i++) {
            const char *path = both[side]->mounts[i].path;
            enum access left = access_at(&after->manifest, path);
            if (left < access_at(&before->manifest, path))
                return error_set(err, ERR_DENIED, "it may no longer %s %s",
                                 left == ACCESS_READ ? "write" : "read", path);
        }
    }
    for (size_t i = 0; i < before->caches.count; i++)
        if (before->caches.items[i].users &&
            !cache_rights_contain(&after->caches, before->caches.items[i].path))
            return error_set(err, ERR_DENIED, "it may no longer read ~/%s",
                             before->caches.items[i].path);
    for (size_t i = 0; i < before->manifest.environment.count; i++) {
        const char *entry = before->manifest.environment.items[i];
        CLEANUP(string_free) char *name = xstrndup(entry, strcspn(entry, "="));
        if (!environment_get(&after->manifest.environment, name))
            return error_set(err, ERR_DENIED, "it may no longer have the variable %s", name);
    }
    return 0;
}

const char *plan_find_gain(const struct plan *before, const struct plan *after)
{
    const struct manifest *both[] = {&before->manifest, &after->manifest};
    for (size_t side = 0; side < COUNT(both); side++) {
        for (size_t i = 0; i < both[side]->mount_count; i++) {
            const char *path = both[side]->mounts[i].path;
            if (access_at(&before->manifest, path) < access_at(&after->manifest, path))
                return path;
        }
    }
    for (size_t i = 0; i < after->caches.count; i++)
        if (after->caches.items[i].users &&
            !cache_rights_contain(&before->caches, after->caches.items[i].path))
            return after->caches.items[i].path;
    return NULL;
}

int plan_make_blank(const char *path, struct error *err)
{
    if (mknod(path, S_IFREG | 0444, 0) < 0 && errno != EEXIST)
        return error_errno(err, "cannot create %s", path);
    return 0;
}

void plan_done(struct plan *plan)
{
    strings_done(&plan->denied);
    strings_done(&plan->covered);
    cache_rights_done(&plan->caches);
    manifest_done(&plan->manifest);
    if (plan->judge)
        path_judge_done(plan->judge);
    free(TAKE(plan->judge));
    strings_done(&plan->hidden);
    strings_done(&plan->frozen);
    strings_done(&plan->team_directories);
    string_free(&plan->missing_siblings);
}
