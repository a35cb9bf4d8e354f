#include "executor/run/admit.h"

#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/home.h"
#include "executor/run/approval.h"
#include "executor/run/keys.h"
#include "executor/run/possession.h"
#include "git/repo/repository.h"
#include "policy/name.h"

/* A run has four needs, and an approval can lapse while a later one is awaited. */
#define ASKS_MAX 8

static int verify(struct run *run, struct error *err)
{
    if (client_open(possession_prove, &run->lease.client, err) < 0 ||
        keys_verify_token(run->lease.client, run->order.token, &run->claims, err) < 0)
        return -1;
    json_put(run->report, "token", json_bytes(run->claims.id));
    return 0;
}

static int choose_backend(struct run *run, struct error *err)
{
    if (!run->order.backend) {
        CLEANUP(strings_done) struct strings named = {0};
        bool wildcard = !rights_literals(&run->claims.rights, ACTION_SANDBOX, &named);
        struct error why;
        run->backend = backend_choose(&named, wildcard, &why);
        if (why.message[0])
            json_put(run->report, "backend_reason", json_bytes(why.message));
    } else if (backend_find(run->order.backend, &run->backend, err) < 0) {
        return -1;
    }
    json_put(run->report, "backend", json_string(run->backend->name));
    return 0;
}

static bool differs(const char *claim, const char *outer)
{
    return claim && strcmp(claim, outer) != 0;
}

/* An order from inside a sandbox gets no more than that sandbox's own token could give. */
static int stay_within_outer(struct run *run, struct error *err)
{
    const struct run *outer = run->outer;
    const struct claims *claims = &run->claims;
    if (strcmp(claims->id, outer->claims.id) != 0 &&
        !strings_contain(&claims->ancestors, outer->claims.id))
        return error_set(err, ERR_DENIED,
                         "refused: inside a sandbox, a run needs that sandbox's token or one "
                         "minted from it");
    if (differs(claims->repo, outer->repo) || differs(claims->home, outer->home))
        return error_set(err, ERR_DENIED,
                         "refused: inside a sandbox, a run stays in that sandbox's repository and "
                         "home");
    if (!run->backend->isolates)
        return error_set(err, ERR_DENIED, "refused: inside a sandbox, a run must be sandboxed too");
    run->repo = xstrdup(outer->repo);
    run->home = xstrdup(outer->home);
    return 0;
}

static int find_repo_and_home(struct run *run, struct error *err)
{
    const struct claims *claims = &run->claims;
    if (run->outer)
        return stay_within_outer(run, err);
    if (!claims->repo && !run->order.directory)
        return error_set(err, ERR_USAGE, "the current directory no longer exists");
    if (claims->repo ? file_real_path(claims->repo, &run->repo, err) < 0
                     : repository_find(run->order.directory, &run->repo, err) < 0)
        return error_wrap(err, "the token's repository");
    if (!claims->home)
        return home_of_user(&run->home, err);
    if (file_real_path(claims->home, &run->home, err) < 0)
        run->home = xstrdup(claims->home);
    return 0;
}

static int find_current_worktree(struct run *run, struct error *err)
{
    const char *directory = run->order.directory;
    if (directory && repository_worktree_at(run->repo, directory, &run->worktree_name, err) == 0)
        return 0;
    if (directory && err->code == ERR_DENIED)
        return -1;
    return error_set(err, ERR_USAGE,
                     "the current directory is in no worktree of the token's repository, %s; "
                     "change to one or pass --worktree NAME",
                     run->repo);
}

/* The one named, else the token's only one, else the one that holds the current directory. */
static int choose_worktree(struct run *run, struct error *err)
{
    CLEANUP(strings_done) struct strings named = {0};
    if (run->order.worktree)
        run->worktree_name = xstrdup(run->order.worktree);
    else if (rights_literals(&run->claims.rights, ACTION_WORKTREE, &named) && named.count == 1)
        run->worktree_name = xstrdup(named.items[0]);
    else if (find_current_worktree(run, err) < 0)
        return -1;
    json_put(run->report, "worktree", json_bytes(run->worktree_name));
    return name_check_worktree(run->worktree_name, err);
}

static void put_if_set(json_t *object, const char *key, const char *value)
{
    if (value)
        json_put(object, key, json_bytes(value));
}

static json_t *describe(const struct run *run)
{
    const struct order *order = &run->order;
    json_t *request = json_object();
    if (!order->shell)
        json_put(request, "command", json_from_strings(&order->command));
    put_if_set(request, "shell", order->shell);
    put_if_set(request, "repo", run->claims.repo ? run->claims.repo : run->repo);
    put_if_set(request, "worktree", run->worktree_name);
    put_if_set(request, "directory", order->directory);
    put_if_set(request, "backend", run->backend->name);
    put_if_set(request, "team", order->team);
    put_if_set(request, "join", order->join);
    put_if_set(request, "parent_run", run->outer ? run->outer->lease.run : NULL);
    if (order->force)
        json_put(request, "force", json_true());
    return request;
}

static void start_spare(void *context)
{
    /* A run that detaches gets other streams, and one that joins another network. */
    struct run *run = context;
    if (!run->spare && !run->order.detach && !run->order.join)
        run->spare = spare_start(run->backend, run->order.stdio);
}

static int ask_server(struct run *run, struct error *err)
{
    CLEANUP(json_free) json_t *request = describe(run);
    for (int asks = 0;
         lease_admit(&run->lease, run->order.token, request, start_spare, run, err) < 0; asks++) {
        const json_t *problem = client_problem(run->lease.client);
        CLEANUP(string_free) char *action = json_to_bytes(json_object_get(problem, "action"));
        CLEANUP(string_free) char *resource = json_to_bytes(json_object_get(problem, "resource"));
        if (!action || !resource)
            return -1;
        if (err->code != ERR_NEEDS_APPROVAL || run->order.no_ask || asks == ASKS_MAX ||
            approval_obtain(run, request, action, resource, err) < 0) {
            report_denial(run->report, action, resource, err->message);
            return -1;
        }
    }
    if (run->spare)
        spare_move_aside(run->spare);
    json_put(run->report, "run", json_string(run->lease.run));
    return 0;
}

int run_resolve(struct run *run, struct error *err)
{
    if (run->order.team && name_check_team(run->order.team, err) < 0)
        return -1;
    if (verify(run, err) < 0 || choose_backend(run, err) < 0 || find_repo_and_home(run, err) < 0 ||
        choose_worktree(run, err) < 0)
        return -1;
    return home_of_writ_prepare(&run->writ_home, err);
}

int run_admit(struct run *run, struct error *err)
{
    return run_resolve(run, err) < 0 ? -1 : ask_server(run, err);
}
