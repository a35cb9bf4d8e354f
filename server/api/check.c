/* Decisions for the bearer. A path is judged as a run in its worktree would find it. */
#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "policy/name.h"
#include "server/api/routes.h"

#define WORKTREES_SUFFIX ".worktrees"

/* A worktree of the token's repository. Both are NULL when there is none. */
struct place {
    char *name;
    char *root;
};

static void place_done(struct place *place)
{
    string_free(&place->name);
    string_free(&place->root);
}

static struct place place_named(const char *repo, struct span name)
{
    if (span_equals(name, "."))
        return (struct place){span_dup(name), xstrdup(repo)};
    return (struct place){span_dup(name),
                          xasprintf("%s" WORKTREES_SUFFIX "/%.*s", repo, (int)name.len, name.data)};
}

static struct place only_place(const struct claims *claims)
{
    CLEANUP(strings_done) struct strings names = {0};
    if (!claims->repo || !rights_literals(&claims->rights, ACTION_WORKTREE, &names) ||
        names.count != 1)
        return (struct place){0};
    return place_named(claims->repo, span_of(names.items[0]));
}

static struct place place_holding(const char *repo, const char *path)
{
    if (!repo || !path)
        return (struct place){0};
    if (path_below(repo, path))
        return place_named(repo, span_of("."));
    CLEANUP(string_free) char *worktrees = xasprintf("%s" WORKTREES_SUFFIX, repo);
    const char *rest = path_below(worktrees, path);
    if (!rest || !rest[0])
        return (struct place){0};
    return place_named(repo, (struct span){rest, strcspn(rest, "/")});
}

struct judge {
    const struct policy *policy;
    struct chain chain;
};

static int decide_one(const struct judge *judge, enum action action, const char *resource,
                      const struct anchors *anchors, struct decision *out, struct error *err)
{
    CLEANUP(request_done) struct request request = {0};
    if (request_make(action, resource, anchors, &request, err) < 0)
        return -1;
    chain_decide(&judge->chain, judge->policy, &request, out);
    return 0;
}

/* Lowers *decision to that for one more request, if that is stricter. */
static int also_require(const struct judge *judge, enum action action, const char *resource,
                        const struct anchors *anchors, struct decision *decision, struct error *err)
{
    struct decision other;
    if (decide_one(judge, action, resource, anchors, &other, err) < 0)
        return -1;
    if (other.effect < decision->effect)
        *decision = other;
    return 0;
}

static bool is_writ_home(const struct server *server, const char *path)
{
    return path && (path_below(server->home, path) || path_below(server->home_alias, path));
}

static int decide_path(const struct call *call, const struct judge *judge, enum action action,
                       const char *resource, struct decision *out, struct error *err)
{
    /* In a path to commit, a leading "~" is a file's name. */
    CLEANUP(string_free)
    char *given =
        xasprintf("%s%s", action == ACTION_COMMIT && resource[0] == '~' ? "./" : "", resource);
    const struct claims *claims = &call->bearer->record->claims;
    CLEANUP(place_done) struct place assumed = only_place(claims);
    CLEANUP(request_done) struct request located = {0};
    if (request_make(ACTION_READ, given, &(struct anchors){assumed.root, claims->home}, &located,
                     err) < 0)
        return -1;

    const char *absolute = located.paths[PATH_ABSOLUTE];
    if (is_writ_home(call->server, absolute)) {
        *out = (struct decision){EFFECT_DENY, "built in",
                                 "$WRIT_HOME holds the server's keys, and no right reaches it"};
        return 0;
    }
    CLEANUP(place_done) struct place place = place_holding(claims->repo, absolute);
    if (place.name && name_check_worktree(place.name, err) < 0) {
        *out = (struct decision){EFFECT_DENY, "built in",
                                 "it needs a worktree right, and no worktree can have that name"};
        return 0;
    }
    struct anchors anchors = {place.root, claims->home};
    const char *path = absolute ? absolute : given;
    if (decide_one(judge, action, path, &anchors, out, err) < 0)
        return -1;
    if (place.name && also_require(judge, ACTION_WORKTREE, place.name, NULL, out, err) < 0)
        return -1;
    return action == ACTION_COMMIT ? also_require(judge, ACTION_WRITE, path, &anchors, out, err)
                                   : 0;
}

static int decide(const struct call *call, const char *name, const char *resource,
                  struct decision *out, struct error *err)
{
    struct judge judge = {.policy = call->server->state.policy};
    entry_chain(call->bearer, &judge.chain);
    enum action action;
    if (action_parse(name, &action, err) < 0)
        return -1;
    if (action_syntax(action) == SYNTAX_PATH)
        return decide_path(call, &judge, action, resource, out, err);

    CLEANUP(request_done) struct request request = {0};
    if (request_parse(name, resource, NULL, &request, err) < 0)
        return -1;
    chain_decide(&judge.chain, judge.policy, &request, out);
    return 0;
}

int check_decide(struct call *call, struct error *err)
{
    CLEANUP(string_free) char *action = NULL;
    CLEANUP(string_free) char *resource = NULL;
    struct decision decision;
    if (json_get_text(call->body, "action", REQUIRED, &action, err) < 0 ||
        json_get_text(call->body, "resource", REQUIRED, &resource, err) < 0 ||
        decide(call, action, resource, &decision, err) < 0)
        return -1;
    call_put(call, "decision", json_bytes(effect_name(decision.effect)));
    call_put(call, "reason", json_bytes(decision.reason));
    call_put(call, "rule", json_bytes(decision.rule));
    return 0;
}
