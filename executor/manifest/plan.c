#include "executor/manifest/plan.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "executor/manifest/environment.h"
#include "executor/manifest/tree_walk.h"
#include "policy/glob.h"

#define TEAMS MANIFEST_RUNTIME "/teams"

static int make_rules(const struct grant *grant, const struct plan_setting *setting,
                      const char *siblings, struct path_rules *rules, struct error *err)
{
    if (path_below(setting->writ_home, setting->root))
        return error_set(err, ERR_USAGE, "cannot run in %s, which holds Writ's own state",
                         setting->root);
    if (strcmp(setting->root, "/") == 0)
        return error_set(err, ERR_USAGE,
                         "cannot use / as a worktree; run from a project's directory");

    for (const char *const *path = manifest_system_directories; *path; path++)
        path_rules_add_path(rules, ROLE_BASELINE, *path);
    const char *reserved[] = {setting->writ_home, setting->root, setting->repo, siblings,
                              MANIFEST_RUNTIME,   "/proc",       "/dev"};
    for (size_t i = 0; i < COUNT(reserved); i++)
        path_rules_add_path(rules, ROLE_RESERVED, reserved[i]);
    for (size_t i = 0; i < setting->foreign->count; i++)
        if (!path_below(siblings, setting->foreign->items[i]))
            path_rules_add_path(rules, ROLE_RESERVED, setting->foreign->items[i]);
    for (size_t i = 0; i < setting->guarded->count; i++)
        path_rules_add_path(rules, ROLE_DENY_WRITE, setting->guarded->items[i]);
    CLEANUP(string_free) char *root = glob_escape(setting->root);
    CLEANUP(string_free) char *moved_aside = path_join(root, "**/" MOVED_ASIDE);
    path_rules_add(rules, (struct path_rule){.role = ROLE_DENY_READ, .pattern = moved_aside});
    return path_rules_add_grant(rules, grant, setting->root, setting->home, err);
}

/* Walks the host and the worktree, again whenever a link has carried a deny somewhere new. */
static int survey_both(struct path_rules *rules, const char *root, struct survey *host,
                       struct survey *worktree, struct error *err)
{
    for (;;) {
        survey_walk(host, rules, "/");
        if (!survey_teach(host, rules)) {
            survey_walk(worktree, rules, root);
            if (!survey_teach(worktree, rules))
                break;
        }
        survey_done(host);
        survey_done(worktree);
    }
    if (host->found.mount_count + worktree->found.mount_count > MANIFEST_MAX_MOUNTS)
        return error_set(err, ERR_TOO_LARGE,
                         "the token's paths need more than %d mounts; name directories instead of "
                         "patterns that match many files",
                         MANIFEST_MAX_MOUNTS);
    return 0;
}

static void adopt(struct plan *plan, const struct survey *survey)
{
    for (size_t i = 0; i < survey->found.mount_count; i++) {
        const struct mount *mount = &survey->found.mounts[i];
        manifest_add(&plan->manifest, mount->kind, mount->path, mount->source);
        if (mount->kind == MOUNT_WRITE)
            strings_add(&plan->writable, mount->path);
    }
    strings_add_all(&plan->denied, &survey->denied);
    strings_add_all(&plan->denied, &survey->closed);
}

/* The access to the host's `path`. A private place gives none. */
static enum access access_at(const struct manifest *manifest, const char *path)
{
    const struct mount *mount = manifest_find(manifest, manifest->mount_count, path);
    if (!mount || (mount->kind != MOUNT_SHARED && strcmp(mount->path, mount->source) != 0))
        return ACCESS_NONE;
    if (mount->kind == MOUNT_WRITE || mount->kind == MOUNT_SHARED)
        return ACCESS_WRITE;
    return mount->kind == MOUNT_READ ? ACCESS_READ : ACCESS_NONE;
}

static void adopt_worktree(struct plan *plan, const struct plan_setting *setting,
                           const char *siblings, const struct survey *survey)
{
    /*
     * Without these, a write beside the worktree could land in the private home and seem to work.
     */
    if (strcmp(setting->root, setting->repo) != 0) {
        manifest_add(&plan->manifest, MOUNT_FRAME, setting->repo, NULL);
        if (path_below(siblings, setting->root))
            manifest_add(&plan->manifest, MOUNT_FRAME, siblings, NULL);
    }
    if (access_at(&survey->found, setting->root) == ACCESS_NONE)
        manifest_add(&plan->manifest, MOUNT_FRAME, setting->root, NULL);
    adopt(plan, survey);

    for (size_t i = 0; i < survey->unreadable.count; i++) {
        const char *relative = path_below(setting->root, survey->unreadable.items[i]);
        if (relative[0] && strcmp(relative, ".git") != 0)
            strings_add(&plan->hidden, relative);
    }
    strings_sort_unique(&plan->hidden);

    CLEANUP(string_free) char *git = path_join(setting->root, ".git");
    CLEANUP(cursor_done) struct cursor cursor = {0};
    cursor_start(&plan->rules, git, &cursor);
    plan->shows_git = survey->found.mount_count > 0 && !cursor.read_denial;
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

static int add_files(const struct grant *grant, const struct plan_setting *setting,
                     struct plan *plan, struct error *err)
{
    CLEANUP(strings_done) struct strings places = {0};
    strings_add(&places, "/tmp");
    manifest_add(&plan->manifest, MOUNT_SCRATCH, "/tmp", NULL);
    if (strcmp(setting->home, "/") != 0) {
        strings_add(&places, setting->home);
        manifest_add(&plan->manifest, MOUNT_WRITE, setting->home, setting->private_home);
    }

    CLEANUP(string_free) char *siblings = xasprintf("%s.worktrees", setting->repo);
    CLEANUP(listings_free) struct listings *listings = listings_load(setting->state);
    CLEANUP(survey_done) struct survey host = {listings, .private_places = &places};
    CLEANUP(survey_done) struct survey worktree = {listings, .lists_frames = true};
    if (make_rules(grant, setting, siblings, &plan->rules, err) < 0 ||
        survey_both(&plan->rules, setting->root, &host, &worktree, err) < 0)
        return -1;
    listings_save(listings);
    adopt(plan, &host);
    plan->ready_mounts = count_ready(&plan->manifest, setting->home);
    /* Worktrees that are made during the run must not appear in a granted directory. */
    if (setting->foreign->count > 0 && access_at(&plan->manifest, siblings) > ACCESS_NONE) {
        manifest_add(&plan->manifest, MOUNT_HIDE, siblings, NULL);
        plan->missing_siblings = xstrdup(siblings);
    }
    adopt_worktree(plan, setting, siblings, &worktree);
    strings_sort_unique(&plan->denied);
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
        char *outside = xasprintf("%s/teams/%s", setting->writ_home, teams.items[i]);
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
    bool linked =
        normal[0] == '/' && real && strcmp(real, setting->home) == 0 && strcmp(normal, real) != 0;
    if (linked && (!outer || outer->kind == MOUNT_SCRATCH))
        manifest_add(manifest, MOUNT_LINK, normal, real);
    else
        linked = false;
    manifest_set_variable(manifest, "HOME", linked ? normal : setting->home);
}

int plan_make(const struct grant *grant, const struct plan_setting *setting, struct plan *out,
              struct error *err)
{
    CLEANUP(plan_done) struct plan plan = {0};
    if (setting->isolated && add_files(grant, setting, &plan, err) < 0)
        return -1;

    const char *directory = setting->directory;
    bool inside = directory && path_below(setting->root, directory) &&
                  (!setting->isolated || access_at(&plan.manifest, directory) > ACCESS_NONE);
    plan.manifest.directory = xstrdup(inside ? directory : setting->root);
    environment_pass(grant, setting->environment, &plan.manifest);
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
    for (size_t i = 0; i < before->manifest.environment.count; i++) {
        const char *entry = before->manifest.environment.items[i];
        CLEANUP(string_free) char *name = xstrndup(entry, strcspn(entry, "="));
        if (!environment_get(&after->manifest.environment, name))
            return error_set(err, ERR_DENIED, "it may no longer have the variable %s", name);
    }
    return 0;
}

void plan_done(struct plan *plan)
{
    manifest_done(&plan->manifest);
    path_rules_done(&plan->rules);
    strings_done(&plan->hidden);
    strings_done(&plan->writable);
    strings_done(&plan->denied);
    strings_done(&plan->team_directories);
    string_free(&plan->missing_siblings);
}
