#include "server/state/question.h"

#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "policy/pattern/name.h"
#include "server/server.h"

#define WORKTREES_SUFFIX ".worktrees"

/* A worktree of the token's repository. Both are NULL when there is none. */
struct named_worktree {
    char *name;
    char *root;
};

static void place_done(struct named_worktree *place)
{
    string_free(&place->name);
    string_free(&place->root);
}

static struct named_worktree place_named(const char *repo, struct span name)
{
    if (span_equals(name, "."))
        return (struct named_worktree){span_dup(name), xstrdup(repo)};
    char *copy = span_dup(name);
    return (struct named_worktree){copy, xconcat(repo, WORKTREES_SUFFIX "/", copy)};
}

static struct named_worktree only_place(const struct claims *claims)
{
    CLEANUP(strings_done) struct strings names = {0};
    if (!claims->repo || !rights_literals(&claims->rights, ACTION_WORKTREE, &names) ||
        names.count != 1)
        return (struct named_worktree){0};
    return place_named(claims->repo, span_of(names.items[0]));
}

static struct named_worktree place_holding(const char *repo, const char *path)
{
    if (!repo || !path)
        return (struct named_worktree){0};
    if (path_below(repo, path))
        return place_named(repo, span_of("."));
    CLEANUP(string_free) char *worktrees = xconcat(repo, WORKTREES_SUFFIX);
    const char *rest = path_below(worktrees, path);
    if (!rest || !rest[0])
        return (struct named_worktree){0};
    return place_named(repo, (struct span){rest, strcspn(rest, "/")});
}

static const char *repo_of(const struct judge *judge, const struct question *question)
{
    return judge->claims->repo ? judge->claims->repo : question->repo;
}

/* Git names a worktree after its directory, unless that name is taken. */
static struct named_worktree place_given(const char *repo, const struct question *question)
{
    const char *name = question->worktree;
    if (!name && repo)
        name = strcmp(repo, question->root) == 0 ? "." : path_name(question->root);
    return (struct named_worktree){xstrdup_optional(name), xstrdup(question->root)};
}

static struct named_worktree place_of_path(const struct judge *judge,
                                           const struct question *question, const char *path)
{
    if (question->root && path && path_below(question->root, path))
        return place_given(repo_of(judge, question), question);
    return place_holding(judge->claims->repo, path);
}

static void decide(const struct judge *judge, const struct question *question,
                   const struct request *request, struct decision *out)
{
    if (judge->witness.see)
        judge->witness.see(judge->witness.context, request);
    struct chain chain = judge->chain;
    chain.repo = repo_of(judge, question);
    chain_decide(&chain, judge->draft ? judge->draft : judge->server->state.policy, request, out);
}

static int decide_one(const struct judge *judge, const struct question *question,
                      enum action action, const char *resource, const struct anchors *anchors,
                      struct decision *out, struct error *err)
{
    CLEANUP(request_done) struct request request = {0};
    if (request_make(action, resource, anchors, &request, err) < 0)
        return -1;
    request.not_personal = question->not_personal;
    request.not_obeyed = question->not_obeyed;
    decide(judge, question, &request, out);
    return 0;
}

/* Lowers *decision to that for one more request, if that is stricter. */
static int also_require(const struct judge *judge, const struct question *question,
                        enum action action, const char *resource, const struct anchors *anchors,
                        struct decision *decision, struct error *err)
{
    struct decision other;
    if (decide_one(judge, question, action, resource, anchors, &other, err) < 0)
        return -1;
    if (other.effect < decision->effect)
        *decision = other;
    return 0;
}

static bool is_writ_home(const struct server *server, const char *path)
{
    return path && (path_below(server->home, path) || path_below(server->home_alias, path));
}

/* Gives the path every spelling that it has before its worktree is known. */
static int locate(const struct judge *judge, const struct question *question, enum action action,
                  const char *resource, struct request *out, struct error *err)
{
    /* In a path to commit, a leading "~" is a file's name. */
    CLEANUP(string_free)
    char *given = xconcat(action == ACTION_COMMIT && resource[0] == '~' ? "./" : "", resource);
    CLEANUP(place_done) struct named_worktree assumed = only_place(judge->claims);
    struct anchors anchors = {question->root ? question->root : assumed.root, judge->claims->home};
    return request_make(ACTION_READ, given, &anchors, out, err);
}

static int decide_path(const struct judge *judge, const struct question *question,
                       enum action action, const char *resource, struct decision *out,
                       struct error *err)
{
    const struct claims *claims = judge->claims;
    CLEANUP(request_done) struct request located = {0};
    if (locate(judge, question, action, resource, &located, err) < 0)
        return -1;

    const char *absolute = located.paths[PATH_ABSOLUTE];
    if (is_writ_home(judge->server, absolute)) {
        *out = (struct decision){.effect = EFFECT_DENY,
                                 .rule = "built in",
                                 .reason =
                                     "$WRIT_HOME holds the server's keys, and no right reaches it"};
        return 0;
    }
    CLEANUP(place_done) struct named_worktree place = place_of_path(judge, question, absolute);
    if (place.name && name_check_worktree(place.name, err) < 0) {
        *out = (struct decision){
            .effect = EFFECT_DENY,
            .rule = "built in",
            .reason = "it needs a worktree right, and no worktree can have that name"};
        return 0;
    }
    struct anchors anchors = {place.root, claims->home};
    const char *path = absolute ? absolute : resource;
    if (decide_one(judge, question, action, path, &anchors, out, err) < 0)
        return -1;
    if (place.name &&
        also_require(judge, question, ACTION_WORKTREE, place.name, NULL, out, err) < 0)
        return -1;
    return action == ACTION_COMMIT
               ? also_require(judge, question, ACTION_WRITE, path, &anchors, out, err)
               : 0;
}

struct judge judge_for(const struct server *server, const struct token_entry *entry)
{
    struct judge judge = {.server = server, .claims = &entry->record->claims};
    token_entry_chain(entry, &judge.chain);
    return judge;
}

struct judge judge_for_actor(const struct server *server, const char *actor, struct claims *claims)
{
    *claims = (struct claims){.home = server->user_home};
    return (struct judge){.server = server,
                          .claims = claims,
                          .chain = {{{.actor = actor}}, .count = 1, .home = claims->home}};
}

static int make_request(const struct question *question, const struct site *site,
                        struct request *out, struct error *err)
{
    if (question->command.count > 0)
        return request_from_argv(&question->command, site, out, err);
    if (strcmp(question->action, action_name(ACTION_EXEC, NULL)) == 0)
        return request_from_line(question->resource, site, out, err);
    return request_parse(question->action, question->resource, NULL, out, err);
}

int question_request(const struct question *question, struct request *out, struct error *err)
{
    return make_request(question, &(struct site){0}, out, err);
}

static struct named_worktree place_of_command(const struct judge *judge,
                                              const struct question *question)
{
    const char *repo = repo_of(judge, question);
    if (question->root)
        return place_given(repo, question);
    if (repo && question->worktree)
        return place_named(repo, span_of(question->worktree));
    struct named_worktree only = only_place(judge->claims);
    return only.root ? only : place_holding(repo, question->directory);
}

static bool is_unconfined(const struct question *question)
{
    return question->backend && strcmp(question->backend, "none") == 0;
}

int question_locate(const struct judge *judge, const struct question *question, struct request *out,
                    struct error *err)
{
    CLEANUP(place_done) struct named_worktree place = place_of_command(judge, question);
    struct site site = {{place.root, judge->claims->home},
                        question->directory,
                        question->sandboxed,
                        is_unconfined(question)};
    /* A run that is ordered from outside its worktree starts at the root. */
    bool inside = place.root && site.directory && path_below(place.root, site.directory);
    if (!inside && (site.sandboxed || (!judge->claims->repo && !question->root)))
        site.directory = NULL;
    return make_request(question, &site, out, err);
}

/* The file guard knows whose file it is, and can hold the call until an ask is answered. */
static void decide_guarded(const struct judge *judge, const struct question *question,
                           const struct request *redirect, struct decision *out)
{
    struct request spared = *redirect;
    spared.not_personal = spared.not_obeyed = true;
    decide(judge, question, &spared, out);
    if (out->effect == EFFECT_ASK)
        *out = (struct decision){.effect = EFFECT_ALLOW,
                                 .rule = "built in",
                                 .reason = "the sandbox judges this file when it is opened"};
}

static int decide_part(const struct judge *judge, const struct question *question,
                       const struct request *part, struct decision *out, struct error *err)
{
    const char *absolute = part->paths[PATH_ABSOLUTE];
    if (absolute && !question->sandboxed)
        return decide_path(judge, question, part->action, absolute, out, err);

    bool before_run = question->sandboxed && action_syntax(part->action) == SYNTAX_PATH;
    if (before_run && !is_unconfined(question)) {
        decide_guarded(judge, question, part, out);
        return 0;
    }
    struct request known = *part;
    known.not_personal = question->not_personal;
    known.not_obeyed = question->not_obeyed;
    decide(judge, question, &known, out);
    if (before_run && out->effect == EFFECT_ASK)
        decision_harden(out, "with no sandbox nothing can hold a file back until it is approved");
    return 0;
}

int question_decide(const struct judge *judge, const struct question *question,
                    struct decision *out, struct error *err)
{
    enum action action;
    if (action_parse(question->action, &action, err) < 0)
        return -1;
    if (action_syntax(action) == SYNTAX_PATH)
        return decide_path(judge, question, action, question->resource, out, err);

    CLEANUP(request_done) struct request request = {0};
    if (question_locate(judge, question, &request, err) < 0)
        return -1;
    if (request.part_count == 0)
        return decide_part(judge, question, &request, out, err);
    for (size_t i = 0; i < request.part_count; i++) {
        struct decision of_part;
        if (decide_part(judge, question, &request.parts[i], &of_part, err) < 0)
            return -1;
        decision_add_part(out, &request, i, &of_part);
    }
    return 0;
}

static int name_path(const struct judge *judge, const struct question *question, enum action action,
                     const char *resource, char **out, struct error *err)
{
    CLEANUP(request_done) struct request located = {0};
    if (locate(judge, question, action, resource, &located, err) < 0)
        return -1;
    const char *absolute = located.paths[PATH_ABSOLUTE];
    CLEANUP(place_done) struct named_worktree place = place_of_path(judge, question, absolute);
    struct decision entering = {.effect = place.root ? EFFECT_ALLOW : EFFECT_DENY};
    if (place.name &&
        decide_one(judge, question, ACTION_WORKTREE, place.name, NULL, &entering, err) < 0)
        return -1;
    const char *relative = !absolute                         ? located.paths[PATH_RELATIVE]
                           : entering.effect == EFFECT_ALLOW ? path_below(place.root, absolute)
                                                             : NULL;
    *out = relative ? xasprintf("./%s", relative) : xstrdup(absolute ? absolute : located.resource);
    return 0;
}

int question_subject(const struct judge *judge, const struct question *question, char **out,
                     struct error *err)
{
    enum action action;
    if (action_parse(question->action, &action, err) < 0)
        return -1;
    if (action_syntax(action) == SYNTAX_PATH)
        return name_path(judge, question, action, question->resource, out, err);

    CLEANUP(request_done) struct request request = {0};
    if (question_request(question, &request, err) < 0)
        return -1;
    *out = TAKE(request.resource);
    return 0;
}
