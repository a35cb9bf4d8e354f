#include "cli/hook/files.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/home.h"
#include "base/path.h"
#include "cli/hook/links.h"
#include "cli/hook/search.h"
#include "git/repo/checkout.h"
#include "git/worktree.h"
#include "policy/glob.h"

struct bounds {
    const struct caller *caller;
    struct grant *grant;
    const struct checkouts *checkouts;
    const char *root;
    char *home;
    char *writ_home;
    char *siblings;
    struct path_rules rules;
    struct strings guarded; /* known only if the call writes */
    struct needs *asks;
};

static void bounds_done(struct bounds *bounds)
{
    grant_free(&bounds->grant);
    free(bounds->home);
    free(bounds->writ_home);
    free(bounds->siblings);
    path_rules_done(&bounds->rules);
    strings_done(&bounds->guarded);
}

/* A deny on a link, such as a ~/.ssh that is kept elsewhere, goes on at its target. */
static void carry_deny(struct path_rules *rules, struct path_rule rule)
{
    size_t len = strcspn(rule.pattern, "*?");
    while (rule.pattern[len] != '/' && rule.pattern[len] != '\0')
        len--;
    CLEANUP(string_free) char *head = glob_unescape((struct span){rule.pattern, len});
    CLEANUP(strings_done) struct strings names = {0};
    struct error ignored;
    if (!links_may_divert(head) || links_follow(head, &names, &ignored) < 0)
        return;
    CLEANUP(string_free) char *target = glob_escape(names.items[names.count - 1]);
    CLEANUP(string_free) char *pattern = xasprintf("%s%s", target, rule.pattern + len);
    path_rules_add(rules, (struct path_rule){rule.role, pattern, 0, 1});
}

static int make_rules(struct bounds *bounds, struct error *err)
{
    struct path_rules *rules = &bounds->rules;
    if (path_rules_add_grant(rules, bounds->grant, bounds->root, bounds->home, err) < 0)
        return -1;
    for (size_t i = 0, count = rules->count; i < count; i++)
        if (rules->items[i].role == ROLE_DENY_READ || rules->items[i].role == ROLE_DENY_WRITE)
            carry_deny(rules, rules->items[i]);
    return 0;
}

static int bounds_open(struct caller *caller, struct bounds *out, struct error *err)
{
    CLEANUP(json_free) json_t *reply = NULL;
    if (caller_request(caller, "/v1/grant", NULL, &reply, err) < 0 ||
        grant_from_json(json_object_get(reply, "grant"), &out->grant, err) < 0 ||
        grant_require(out->grant, ACTION_WORKTREE, caller->worktree->name, NULL, err) < 0 ||
        home_of_writ_prepare(&out->writ_home, err) < 0)
        return -1;
    out->caller = caller;
    out->checkouts = &caller->checkouts;
    out->root = caller->worktree->root;
    out->siblings = xasprintf("%s" CHECKOUT_SUFFIX, caller->repo);
    if (out->grant->home)
        out->home = checkout_resolve("/", out->grant->home);
    else if (home_of_user(&out->home, err) < 0)
        return -1;
    return make_rules(out, err);
}

static void ignore_notice(void *context, const char *message)
{
    (void)context;
    (void)message;
}

static int find_guarded(struct bounds *bounds, struct error *err)
{
    struct worktree_options options = {.repo = bounds->caller->repo,
                                       .name = bounds->caller->worktree->name,
                                       .writ_home = bounds->writ_home,
                                       .backend = &backend_native,
                                       .notice = ignore_notice};
    CLEANUP(worktree_close) struct worktree *worktree = NULL;
    if (worktree_open(&options, &worktree, err) < 0)
        return -1;
    strings_add_all(&bounds->guarded, &worktree_layout(worktree)->guarded);
    return 0;
}

static bool is_same_file(const char *path, const char *other)
{
    struct stat one;
    struct stat two;
    return other && stat(path, &one) == 0 && stat(other, &two) == 0 && one.st_dev == two.st_dev &&
           one.st_ino == two.st_ino;
}

static bool is_git_directory(const struct bounds *bounds, const char *path)
{
    const char *admin = bounds->checkouts->items[0].admin;
    return (admin && path_below(admin, path) && !path_below(admin, bounds->root)) ||
           glob_path_matches(span_of("**/.git"), span_of(path + 1));
}

/* One worktree may lie inside another, and the innermost has the path. */
static bool is_foreign(const struct bounds *bounds, const char *path)
{
    size_t own_len = path_below(bounds->root, path) ? strlen(bounds->root) : 0;
    for (size_t i = 0; i < bounds->checkouts->count; i++) {
        const char *root = bounds->checkouts->items[i].root;
        if (strlen(root) > own_len && path_below(root, path))
            return true;
    }
    return own_len == 0 && path_below(bounds->siblings, path);
}

static const char *why_reserved(const struct bounds *bounds, enum action action, const char *path)
{
    if (path_below(bounds->writ_home, path))
        return "$WRIT_HOME holds the server's keys";
    if (is_same_file(path, bounds->caller->token_file))
        return "it is the hook's token";
    if (action == ACTION_WRITE && is_same_file(path, "/proc/self/exe"))
        return "it is the hook's program";
    if (is_git_directory(bounds, path))
        return "it is git's own, so use git in the shell";
    return is_foreign(bounds, path) ? "it is in another worktree" : NULL;
}

/* The server places a path by its name alone, which works for the worktrees that Writ makes. */
static bool server_can_place(const struct bounds *bounds)
{
    const struct caller *caller = bounds->caller;
    return caller->claims.repo && strcmp(caller->claims.repo, caller->repo) == 0 &&
           (strcmp(bounds->root, caller->repo) == 0 || path_below(bounds->siblings, bounds->root));
}

static int require(const struct bounds *bounds, enum action action, const char *path,
                   struct error *err)
{
    CLEANUP(request_done) struct request request = {0};
    if (request_make(action, path, &(struct anchors){bounds->root, bounds->home}, &request, err) <
        0)
        return -1;
    struct decision decision;
    grant_decide(bounds->grant, &request, &decision);
    if (decision.effect != EFFECT_ASK || !server_can_place(bounds))
        return decision_require(&decision, &request, err);
    for (size_t i = 0; i < bounds->asks->count; i++)
        if (strcmp(bounds->asks->items[i].resource, path) == 0)
            return 0;
    return needs_add(bounds->asks, action == ACTION_READ ? NEED_READ : NEED_WRITE, span_of(path),
                     err);
}

static int judge_name(const struct bounds *bounds, enum action action, const char *name,
                      bool is_real, struct error *err)
{
    const char *reserved = is_real ? why_reserved(bounds, action, name) : NULL;
    if (reserved)
        return error_set(err, ERR_DENIED, "refused: %s \"%s\"\n  %s; no right reaches it",
                         action_name(action, NULL), name, reserved);

    for (size_t i = 0; i < bounds->guarded.count; i++)
        if (path_below(bounds->guarded.items[i], name))
            return error_set(err, ERR_DENIED,
                             "refused: write \"%s\"\n  git on the host runs or obeys it", name);

    CLEANUP(cursor_done) struct cursor cursor = {0};
    cursor_start(&bounds->rules, name, &cursor);
    const struct path_rule *denial = cursor.read_denial;
    if (!denial && action == ACTION_WRITE)
        denial = cursor.write_denial;
    if (denial && denial->hops > 0)
        return error_set(err, ERR_DENIED,
                         "refused: %s \"%s\"\n  a path that is denied is a link to %s",
                         action_name(action, NULL), name, denial->pattern);
    return is_real || denial ? require(bounds, action, name, err) : 0;
}

/* Leaves the file's names in *names. */
static int judge_way(const struct bounds *bounds, enum action action, const char *path,
                     struct strings *names, struct error *err)
{
    strings_done(names);
    if (links_follow(path, names, err) < 0)
        return -1;
    for (size_t i = 0; i < names->count; i++)
        if (judge_name(bounds, action, names->items[i], i + 1 == names->count, err) < 0)
            return -1;
    return 0;
}

/* A tool that deletes or replaces a link changes the directory that the link is in. */
static int judge_entry(const struct bounds *bounds, const char *path, struct error *err)
{
    CLEANUP(string_free) char *parent = path_parent(path);
    CLEANUP(string_free) char *real = checkout_resolve("/", parent);
    CLEANUP(string_free) char *entry = path_join(real, path_name(path));
    struct stat status;
    if (lstat(entry, &status) < 0 || !S_ISLNK(status.st_mode))
        return 0;
    return judge_name(bounds, ACTION_WRITE, entry, true, err);
}

static int judge_search(struct bounds *bounds, const char *directory, const char *filter,
                        struct error *err)
{
    CLEANUP(strings_done) struct strings reserved = {0};
    strings_add(&reserved, bounds->writ_home);
    strings_add(&reserved, bounds->siblings);
    for (size_t i = 0; i < bounds->checkouts->count; i++)
        strings_add(&reserved, bounds->checkouts->items[i].root);
    if (bounds->checkouts->items[0].admin)
        strings_add(&reserved, bounds->checkouts->items[0].admin);
    char *token_file =
        bounds->caller->token_file ? realpath(bounds->caller->token_file, NULL) : NULL;
    if (token_file)
        strings_adopt(&reserved, token_file);

    for (size_t i = 0; i < reserved.count; i++)
        path_rules_add_path(&bounds->rules, ROLE_RESERVED, reserved.items[i]);
    return search_judge(&bounds->rules, directory, filter, err);
}

static int judge_path(struct bounds *bounds, enum need_kind kind, const char *path,
                      const char *filter, struct error *err)
{
    CLEANUP(strings_done) struct strings names = {0};
    if (judge_way(bounds, kind == NEED_WRITE ? ACTION_WRITE : ACTION_READ, path, &names, err) < 0)
        return -1;
    if (kind == NEED_WRITE)
        return judge_entry(bounds, path, err);
    struct stat status;
    const char *real = names.items[names.count - 1];
    if (kind == NEED_READ || stat(real, &status) < 0 || !S_ISDIR(status.st_mode))
        return 0;
    return judge_search(bounds, real, filter, err);
}

int files_judge(struct caller *caller, const struct needs *needs, struct needs *asks,
                struct error *err)
{
    CLEANUP(bounds_done) struct bounds bounds = {.asks = asks};
    if (bounds_open(caller, &bounds, err) < 0 ||
        (needs->items[0].kind == NEED_WRITE && find_guarded(&bounds, err) < 0))
        return -1;
    for (const struct need *need = needs->items; need < needs->items + needs->count; need++) {
        CLEANUP(string_free)
        char *path = need->resource[0] == '/' ? xstrdup(need->resource)
                                              : path_join(caller->directory, need->resource);
        /* Some tools apply ".." to the text, and some leave it to the kernel. */
        CLEANUP(string_free) char *normal = path_normalize(path);
        if (needs->guesses && need->resource[0] != '/' && access(normal, F_OK) < 0)
            return error_set(err, ERR_USAGE, "there is no %s; give the path in full, from /",
                             normal);
        if (judge_path(&bounds, need->kind, normal, needs->filter, err) < 0 ||
            (strstr(path, "..") && judge_path(&bounds, need->kind, path, needs->filter, err) < 0))
            return -1;
    }
    return 0;
}
