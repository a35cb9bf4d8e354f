#include "cli/token/mint_warnings.h"

#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/home.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/kit/output.h"
#include "git/repo/repository.h"
#include "policy/decide/devices.h"
#include "policy/pattern/glob.h"
#include "policy/pattern/match.h"
#include "policy/pattern/pattern.h"
#include "policy/rules/rights.h"

#define REAL_GIT "a run has a private git directory, and only publishing changes the real one"

/* What is known of where the token will work. Any of it may be missing. */
struct surroundings {
    char *home;
    char *writ_home;
    struct checkouts checkouts;
    char *worktree; /* its only one, else the one that we are in */
};

static void surroundings_done(struct surroundings *around)
{
    string_free(&around->home);
    string_free(&around->writ_home);
    checkouts_done(&around->checkouts);
    string_free(&around->worktree);
}

/* With the links resolved in as much of it as exists. */
static char *resolve(const char *path)
{
    struct error missing;
    char *real = NULL;
    if (file_real_path(path, &real, &missing) == 0)
        return real;
    if (strcmp(path, "/") == 0)
        return xstrdup(path);
    CLEANUP(string_free) char *parent = path_parent(path);
    CLEANUP(string_free) char *real_parent = resolve(parent);
    return path_join(real_parent, path_name(path));
}

/* Adds the rights in a list of the request or the reply, which the server has checked. */
static void read_rights(const json_t *object, const char *key, struct rights *out)
{
    struct error malformed;
    CLEANUP(strings_done) struct strings texts = {0};
    if (json_get_strings(object, key, OPTIONAL, &texts, &malformed) < 0 ||
        rights_add_all(out, EFFECT_ALLOW, &texts, &malformed) < 0)
        rights_done(out);
}

static void look_around(const json_t *token, struct surroundings *out)
{
    struct error unknown;
    CLEANUP(string_free) char *writ_home = NULL;
    if (home_of_writ(&writ_home, &unknown) == 0)
        out->writ_home = resolve(writ_home);
    out->home = json_to_bytes(json_object_get(token, "home"));

    CLEANUP(string_free) char *repo = json_to_bytes(json_object_get(token, "repo"));
    if (!repo || checkouts_read(repo, &out->checkouts, &unknown) < 0)
        return;
    CLEANUP(rights_done) struct rights rights = {0};
    CLEANUP(strings_done) struct strings names = {0};
    read_rights(token, "allow", &rights);
    if (rights_literals(&rights, ACTION_WORKTREE, &names) && names.count == 1)
        out->worktree = xstrdup(names.items[0]);
    else if (repository_worktree_at(repo, ".", &out->worktree, &unknown) < 0)
        out->worktree = xstrdup(".");
}

/* The directory or file that all of the pattern lies in, as it is spelled there. */
static char *literal_head(const char *pattern)
{
    size_t len = 0;
    struct span rest = span_of(pattern);
    for (struct span segment; span_next(&rest, '/', &segment) && glob_is_literal(segment);)
        len = (size_t)(segment.data - pattern) + segment.len;
    return glob_unescape((struct span){pattern, len});
}

static bool is_in_every_sandbox(const char *path)
{
    static const char *const devices[] = {"/dev/null",   "/dev/zero",    "/dev/full",
                                          "/dev/random", "/dev/urandom", "/dev/tty"};
    for (size_t i = 0; i < COUNT(devices); i++)
        if (strcmp(path, devices[i]) == 0)
            return true;
    return false;
}

/* The innermost, since a worktree may lie in the main checkout. NULL if there is none. */
static const struct checkout *checkout_holding(const struct checkouts *all, const char *path)
{
    const struct checkout *found = NULL;
    for (const struct checkout *each = all->items; each < all->items + all->count; each++)
        if (path_below(each->root, path) && (!found || strlen(each->root) > strlen(found->root)))
            found = each;
    return found;
}

static char *why_not_in_repo(const struct surroundings *around, const char *path)
{
    const struct checkout *first = &around->checkouts.items[0];
    if (first->admin && path_below(first->admin, path))
        return xstrdup(": " REAL_GIT);
    const struct checkout *holder = checkout_holding(&around->checkouts, path);
    CLEANUP(string_free) char *siblings = xconcat(first->root, CHECKOUT_SUFFIX);
    const char *below = path_below(siblings, path);
    if (!holder && !below)
        return NULL;
    CLEANUP(string_free)
    char *name = holder ? xstrdup(holder->name) : xstrndup(below, strcspn(below, "/"));
    if (strcmp(name, around->worktree) == 0)
        return NULL;
    return xasprintf(" in the worktree %s: the path is in %s, and a run sees no checkout of the "
                     "repository but its own; copy the files, or share them through --team",
                     around->worktree, holder == first ? "the main checkout" : "another worktree");
}

/* `real` is where the literal start of the pattern leads. */
static char *why_no_device(const struct right *right, const char *spelled, const char *real)
{
    if (strcmp(spelled, real) != 0 && device_is_hosts(real))
        return xasprintf(": it is a link; name the device, as in write:%s", real);
    if (strcmp(spelled, DEVICES) != 0 && !device_is_hosts(spelled))
        return xstrdup(": a sandbox has a /dev of its own");
    if (!device_pattern_names_some(right->pattern))
        return xstrdup(": a sandbox has a /dev of its own; name a device, as in write:/dev/kvm");
    return right->action == ACTION_WRITE
               ? NULL
               : xasprintf(": a device is given whole, by write:%s", right->pattern);
}

/* What follows "gives nothing", or NULL if a right can reach the pattern. */
static char *why_not(const struct surroundings *around, const struct right *right)
{
    CLEANUP(string_free) char *head = literal_head(right->pattern);
    enum path_space space = match_space(right->pattern);
    if (space == PATH_RELATIVE)
        return path_below(".git", head) ? xstrdup(": " REAL_GIT) : NULL;
    if (!head[0] || (space == PATH_HOME && !around->home) || is_in_every_sandbox(head))
        return NULL;
    CLEANUP(string_free)
    char *spelled = xconcat(space == PATH_HOME ? around->home : "", head + (space == PATH_HOME));
    CLEANUP(string_free) char *path = resolve(spelled);
    if (path_below(DEVICES, spelled) || path_below(DEVICES, path))
        return why_no_device(right, spelled, path);
    if (path_below("/proc", spelled) || path_below("/proc", path))
        return xstrdup(": a sandbox has a /proc of its own, without the host's processes");
    if (around->writ_home && path_below(around->writ_home, path))
        return xstrdup(": $WRIT_HOME holds the server's keys, and no right reaches it");
    return around->worktree ? why_not_in_repo(around, path) : NULL;
}

static bool names_path(const struct right *right)
{
    return action_is_file_access(right->action) && !pattern_is_set(right->pattern);
}

static void add_unreachable(const json_t *request, const json_t *token, json_t *warnings)
{
    CLEANUP(rights_done) struct rights named = {0};
    read_rights(request, "allow", &named);
    read_rights(request, "only", &named);
    CLEANUP(surroundings_done) struct surroundings around = {0};
    bool looked = false;
    for (size_t i = 0; i < named.count; i++) {
        const struct right *right = &named.items[i];
        if (!names_path(right))
            continue;
        if (!looked && match_space(right->pattern) != PATH_RELATIVE) {
            look_around(token, &around);
            looked = true;
        }
        CLEANUP(string_free) char *why = why_not(&around, right);
        if (!why)
            continue;
        CLEANUP(string_free)
        char *warning = xasprintf("allow %s:%s gives nothing%s", action_name(right->action, NULL),
                                  right->pattern, why);
        json_array_append_new(warnings, json_bytes(warning));
    }
}

void mint_warnings_show(const json_t *request, json_t *reply)
{
    CLEANUP(json_free) json_t *warnings = json_array();
    json_array_extend(warnings, json_object_get(reply, "warnings"));
    add_unreachable(request, reply, warnings);
    for (size_t i = 0; i < json_array_size(warnings); i++) {
        CLEANUP(string_free) char *warning = json_to_bytes(json_array_get(warnings, i));
        output_line(stderr, "writ: warning: %s", warning ? warning : "");
    }
    if (json_array_size(warnings) > 0)
        json_put(reply, "warnings", TAKE(warnings));
}
