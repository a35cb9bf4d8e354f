#include "executor/run/verify.h"

#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/home.h"
#include "executor/lease/keys.h"
#include "executor/lease/possession.h"
#include "executor/workspace/project_file.h"
#include "git/repo/repository.h"
#include "policy/pattern/name.h"

static int choose_backend(const struct order *order, struct verified *out, struct error *err)
{
    if (order->backend)
        return backend_find(order->backend, &out->backend, err);
    CLEANUP(strings_done) struct strings named = {0};
    bool wildcard = !rights_literals(&out->claims.rights, ACTION_SANDBOX, &named);
    struct error why;
    out->backend = backend_choose(&named, wildcard, &why);
    if (why.message[0])
        out->backend_reason = xstrdup(why.message);
    return 0;
}

static bool differs(const char *claim, const char *outer)
{
    return claim && strcmp(claim, outer) != 0;
}

/* An order from inside a sandbox gets no more than that sandbox's own token could give. */
static int stay_within_outer(const struct outer_run *outer, struct verified *out, struct error *err)
{
    const struct claims *claims = &out->claims;
    if (strcmp(claims->id, outer->token_id) != 0 &&
        !strings_contain(&claims->ancestors, outer->token_id))
        return error_set(err, ERR_DENIED,
                         "refused: inside a sandbox, a run needs that sandbox's token or one "
                         "minted from it");
    if (differs(claims->repo, outer->repo) || differs(claims->home, outer->home))
        return error_set(err, ERR_DENIED,
                         "refused: inside a sandbox, a run stays in that sandbox's repository and "
                         "home");
    if (!out->backend->isolates)
        return error_set(err, ERR_DENIED, "refused: inside a sandbox, a run must be sandboxed too");
    out->repo = xstrdup(outer->repo);
    out->home = xstrdup(outer->home);
    return 0;
}

static int find_repo_and_home(const struct order *order, struct verified *out, struct error *err)
{
    const struct claims *claims = &out->claims;
    if (!claims->repo && !order->directory)
        return error_set(err, ERR_USAGE, "the current directory no longer exists");
    if (claims->repo ? file_real_path(claims->repo, &out->repo, err) < 0
                     : repository_find(order->directory, &out->repo, err) < 0)
        return error_wrap(err, "the token's repository");
    if (!claims->home)
        return home_of_user(&out->home, err);
    if (file_real_path(claims->home, &out->home, err) < 0)
        out->home = xstrdup(claims->home);
    return 0;
}

static int find_current_worktree(const char *directory, struct verified *out, struct error *err)
{
    if (directory && repository_worktree_at(out->repo, directory, &out->worktree_name, err) == 0)
        return 0;
    if (directory && err->code == ERR_DENIED)
        return -1;
    return error_set(err, ERR_USAGE,
                     "the current directory is in no worktree of the token's repository, %s; "
                     "change to one or pass --worktree NAME",
                     out->repo);
}

/* The one named, else the token's only one, else the one that holds the current directory. */
static int choose_worktree(const struct order *order, struct verified *out, struct error *err)
{
    CLEANUP(strings_done) struct strings named = {0};
    if (order->worktree)
        out->worktree_name = xstrdup(order->worktree);
    else if (rights_literals(&out->claims.rights, ACTION_WORKTREE, &named) && named.count == 1)
        out->worktree_name = xstrdup(named.items[0]);
    else if (find_current_worktree(order->directory, out, err) < 0)
        return -1;
    return name_check_worktree(out->worktree_name, err);
}

int run_verify(const struct order *order, const struct outer_run *outer, struct verified *out,
               struct error *err)
{
    if ((order->team && name_check_team(order->team, err) < 0) ||
        (order->session && name_check_session(order->session, err) < 0))
        return -1;
    if (outer && order->trace)
        return error_set(err, ERR_DENIED,
                         "refused: inside a sandbox, --trace would tell which files the host has");
    if (outer && order->is_writs)
        return error_set(err, ERR_DENIED, "refused: inside a sandbox, no run is the setup");
    if (client_open(possession_prove, &out->client, err) < 0 ||
        keys_verify_token(out->client, order->token, &out->claims, err) < 0 ||
        choose_backend(order, out, err) < 0 ||
        (outer ? stay_within_outer(outer, out, err) : find_repo_and_home(order, out, err)) < 0 ||
        choose_worktree(order, out, err) < 0 ||
        project_file_load(out->repo, &out->project, err) < 0)
        return -1;
    return home_of_writ_prepare(&out->writ_home, err);
}

void verified_done(struct verified *verified)
{
    client_free(&verified->client);
    claims_done(&verified->claims);
    string_free(&verified->backend_reason);
    string_free(&verified->repo);
    string_free(&verified->home);
    string_free(&verified->worktree_name);
    string_free(&verified->writ_home);
    project_done(&verified->project);
}
