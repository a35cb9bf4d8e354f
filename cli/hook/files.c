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
#include "executor/workspace/origins.h"
#include "git/repo/checkout.h"
#include "git/worktree.h"
#include "policy/glob.h"

struct bounds {
    const struct caller *caller;
    struct grant *grant;
    const char *root;
    char *home;
    char *writ_home;
    struct worktree *worktree;
    struct origins *origins;
    struct path_judge judge;
    struct needs *asks;
};

static void bounds_done(struct bounds *bounds)
{
    path_judge_done(&bounds->judge);
    origins_free(&bounds->origins);
    worktree_close(&bounds->worktree);
    grant_free(&bounds->grant);
    free(bounds->home);
    free(bounds->writ_home);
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
    path_rules_add(rules, (struct path_rule){rule.role, pattern, 0, 1, .kind = rule.kind});
}

static void ignore_notice(void *context, const char *message)
{
    (void)context;
    (void)message;
}

static int open_judge(struct bounds *bounds, struct error *err)
{
    const struct caller *caller = bounds->caller;
    struct worktree_options options = {.repo = caller->repo,
                                       .name = caller->worktree->name,
                                       .writ_home = bounds->writ_home,
                                       .backend = &backend_native,
                                       .notice = ignore_notice};
    if (worktree_open(&options, &bounds->worktree, err) < 0)
        return -1;
    bounds->origins = origins_new(bounds->worktree, bounds->home, bounds->writ_home);
    /* No sandbox stands behind a file tool, so it needs a right to the system's files too. */
    bounds->origins->bounds.baseline = NULL;
    if (path_judge_open(bounds->grant, &bounds->origins->bounds, &bounds->judge, err) < 0)
        return -1;

    const struct path_rules *rules = &bounds->judge.rules;
    CLEANUP(path_rules_done) struct path_rules learnt = {0};
    for (size_t i = 0; i < rules->count; i++)
        if (rules->items[i].role == ROLE_DENY_READ || rules->items[i].role == ROLE_DENY_WRITE)
            carry_deny(&learnt, rules->items[i]);
    CLEANUP(string_free)
    char *token = caller->token_file ? realpath(caller->token_file, NULL) : NULL;
    if (token)
        path_rules_add_at(&learnt, token, "",
                          (struct path_rule){ROLE_DENY_READ, .why = "it is the hook's token"});
    path_judge_learn(&bounds->judge, &learnt);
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
    out->root = caller->worktree->root;
    if (out->grant->home)
        out->home = checkout_resolve("/", out->grant->home);
    else if (home_of_user(&out->home, err) < 0)
        return -1;
    return open_judge(out, err);
}

static bool is_same_file(const char *path, const char *other)
{
    struct stat one;
    struct stat two;
    return other && stat(path, &one) == 0 && stat(other, &two) == 0 && one.st_dev == two.st_dev &&
           one.st_ino == two.st_ino;
}

static const char *why_reserved(const struct bounds *bounds, enum action action, const char *path)
{
    if (is_same_file(path, bounds->caller->token_file))
        return "it is the hook's token";
    if (action == ACTION_WRITE && is_same_file(path, "/proc/self/exe"))
        return "it is the hook's program";
    return glob_path_matches(span_of("**/.git"), span_of(path + 1))
               ? "it is git's own, so use git in the shell"
               : NULL;
}

/* The server places a path by its name alone, which works for the worktrees that Writ makes. */
static bool server_can_place(const struct bounds *bounds)
{
    const struct caller *caller = bounds->caller;
    return caller->claims.repo && strcmp(caller->claims.repo, caller->repo) == 0 &&
           (strcmp(bounds->root, caller->repo) == 0 ||
            path_below(bounds->origins->siblings, bounds->root));
}

static int require(struct bounds *bounds, enum action action, const char *path, struct error *err)
{
    if (path_judge_decide(&bounds->judge, action, path).effect != EFFECT_ASK ||
        !server_can_place(bounds))
        return path_judge_require(&bounds->judge, action, path, err);

    for (size_t i = 0; i < bounds->asks->count; i++)
        if (strcmp(bounds->asks->items[i].resource, path) == 0)
            return 0;
    return needs_add(bounds->asks, action == ACTION_READ ? NEED_READ : NEED_WRITE, span_of(path),
                     err);
}

static int judge_name(struct bounds *bounds, enum action action, const char *name, bool is_real,
                      struct error *err)
{
    const char *reserved = is_real ? why_reserved(bounds, action, name) : NULL;
    if (reserved)
        return error_set(err, ERR_DENIED, "refused: %s \"%s\"\n  %s; no right reaches it",
                         action_name(action, NULL), name, reserved);

    const struct cursor *cursor = path_judge_look(&bounds->judge, name);
    bool is_denied = cursor->read_denial ||
                     (action == ACTION_WRITE && (cursor->write_denial || cursor_obeyed(cursor)));
    return is_real || is_denied ? require(bounds, action, name, err) : 0;
}

/* Leaves the file's names in *names. */
static int judge_way(struct bounds *bounds, enum action action, const char *path,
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
static int judge_entry(struct bounds *bounds, const char *path, struct error *err)
{
    CLEANUP(string_free) char *parent = path_parent(path);
    CLEANUP(string_free) char *real = checkout_resolve("/", parent);
    CLEANUP(string_free) char *entry = path_join(real, path_name(path));
    struct stat status;
    if (lstat(entry, &status) < 0 || !S_ISLNK(status.st_mode))
        return 0;
    return judge_name(bounds, ACTION_WRITE, entry, true, err);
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
    return search_judge(&bounds->judge, real, filter, err);
}

int files_judge(struct caller *caller, const struct needs *needs, struct needs *asks,
                struct error *err)
{
    CLEANUP(bounds_done) struct bounds bounds = {.asks = asks};
    if (bounds_open(caller, &bounds, err) < 0)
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
