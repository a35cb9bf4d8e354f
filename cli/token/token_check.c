#include "cli/token/token_check.h"

#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/token/repo_rights.h"
#include "client/enclosing_run.h"
#include "executor/paths/host_judge.h"
#include "executor/paths/links.h"
#include "executor/paths/path_check.h"
#include "git/repo/repository.h"
#include "policy/pattern/name.h"
#include "tokens/token.h"

/* Where a run would be. `repo` is NULL if that is not on this machine. */
struct run_location {
    struct claims claims;
    char *repo;
    struct project project;
    struct checkouts checkouts;
    const struct checkout *current; /* the one that holds the current directory, or NULL */
};

static void whereabouts_done(struct run_location *where)
{
    claims_done(&where->claims);
    string_free(&where->repo);
    project_done(&where->project);
    checkouts_done(&where->checkouts);
}

/* A sandbox shows neither the real repository nor what is hidden in it. */
static int find_whereabouts(const char *token, struct run_location *out, struct error *err)
{
    struct error elsewhere;
    CLEANUP(string_free) char *repo = NULL;
    if (enclosing_run_exists() || token_peek(span_of(token), &out->claims, &elsewhere) < 0)
        return 0;
    const char *claimed = out->claims.repo;
    if (claimed ? file_real_path(claimed, &repo, &elsewhere) < 0
                : repository_find(".", &repo, err) < 0)
        return claimed || err->code == ERR_NOT_FOUND ? 0 : -1;
    if (checkouts_read(repo, &out->checkouts, err) < 0)
        return -1;
    if (repository_checkout_at(&out->checkouts, ".", &out->current, &elsewhere) == 0 || claimed)
        out->repo = TAKE(repo);
    return out->repo ? repo_rights_load(out->repo, &out->project, err) : 0;
}

/* The name of the innermost worktree that holds the real `path`, or would hold it; or NULL. */
static char *worktree_holding(const struct run_location *where, const char *path)
{
    const struct checkout *found = NULL;
    for (size_t i = where->checkouts.is_bare ? 1 : 0; i < where->checkouts.count; i++) {
        const struct checkout *each = &where->checkouts.items[i];
        if (path_below(each->root, path) && (!found || path_below(found->root, each->root)))
            found = each;
    }
    if (found)
        return xstrdup(found->name);
    CLEANUP(string_free) char *siblings = xconcat(where->repo, CHECKOUT_SUFFIX);
    const char *rest = path_below(siblings, path);
    return rest && rest[0] ? xstrndup(rest, strcspn(rest, "/")) : NULL;
}

/* The one that an absolute path is in, and else the one that `writ run` would choose. */
static char *choose_worktree(const struct run_location *where, const char *path)
{
    struct error judged_later;
    CLEANUP(strings_done) struct strings names = {0};
    CLEANUP(string_free)
    char *absolute = where->claims.home && text_starts_with(path, "~/")
                         ? xconcat(where->claims.home, path + 1)
                         : xstrdup(path);
    if (absolute[0] == '/')
        (void)!links_follow(absolute, NULL, &names, &judged_later);
    for (size_t i = 0; i < names.count; i++) {
        char *name = worktree_holding(where, names.items[i]);
        if (name)
            return name;
    }
    CLEANUP(strings_done) struct strings named = {0};
    if (rights_literals(&where->claims.rights, ACTION_WORKTREE, &named) && named.count == 1)
        return xstrdup(named.items[0]);
    const struct checkout *usual =
        where->current ? where->current : checkouts_main(&where->checkouts);
    return xstrdup(usual ? usual->name : ".");
}

static int check_path(struct session *session, const struct run_location *where, enum action action,
                      json_t *question, json_t **out, struct error *err)
{
    CLEANUP(string_free) char *path = NULL;
    if (json_get_text(question, "resource", REQUIRED, &path, err) < 0)
        return -1;
    CLEANUP(string_free) char *name = choose_worktree(where, path);
    const struct checkout *found = checkouts_find(&where->checkouts, name);
    bool exists = found && (found == where->checkouts.items || checkout_has(found->root, ".git"));
    struct error misnamed;
    if (name_check_worktree(name, &misnamed) < 0)
        return session_post(session, "/v1/check", question, out, err);
    if (!action_is_file_access(action)) {
        if (exists) {
            json_put(question, "root", json_bytes(found->root));
            json_put(question, "worktree", json_bytes(name));
        }
        return session_post(session, "/v1/check", question, out, err);
    }

    struct host_judge_setting setting = {session->client,
                                         session->token,
                                         &where->claims,
                                         where->repo,
                                         name,
                                         .is_future = !exists,
                                         .has_baseline = true,
                                         .project = &where->project};
    CLEANUP(host_judge_done) struct host_judge judge = {0};
    if (host_judge_open(&setting, &judge, err) < 0)
        return -1;
    struct path_check check = {session->client, session->token, &judge.paths, judge.origins->state,
                               .worktree = name};
    return path_check_answer(&check, action, question, out, err);
}

static void put_whereabouts(const struct run_location *where, json_t *question)
{
    if (where->repo && !where->claims.repo)
        json_put(question, "repo", json_bytes(where->repo));
    project_put_rights(&where->project, question);
}

int token_check_fields(const char *token, json_t *question, struct error *err)
{
    CLEANUP(whereabouts_done) struct run_location where = {0};
    if (find_whereabouts(token, &where, err) < 0)
        return -1;
    put_whereabouts(&where, question);
    return 0;
}

int token_check(struct session *session, json_t *question, json_t **out, struct error *err)
{
    enum action action;
    CLEANUP(whereabouts_done) struct run_location where = {0};
    if (action_parse(json_peek_text(question, "action"), &action, err) < 0 ||
        find_whereabouts(session->token, &where, err) < 0)
        return -1;
    put_whereabouts(&where, question);
    return where.repo && action_syntax(action) == SYNTAX_PATH
               ? check_path(session, &where, action, question, out, err)
               : session_post(session, "/v1/check", question, out, err);
}
