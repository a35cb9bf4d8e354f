#include "executor/run/manifest.h"

#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "executor/backends/cgroup.h"
#include "executor/gateway/join.h"
#include "executor/gateway/secrets.h"
#include "executor/workspace/home_seed.h"
#include "executor/workspace/private_home.h"

struct sweep_witness {
    const struct caller *caller;
    struct denials *denials;
};

static void on_moved(void *context, const char *path, const char *new_place)
{
    const struct sweep_witness *witness = context;
    CLEANUP(string_free)
    char *reason =
        xasprintf("it appeared during a run that is denied it, and is now at %s", new_place);
    denials_add(witness->denials, "write", path, reason, false);
    caller_notice(witness->caller, "moved aside %s\n  %s", path, reason);
}

static void pass_notice(void *caller, const char *message)
{
    caller_notice(caller, "%s", message);
}

static int open_worktree(const struct order *order, struct caller *caller,
                         const struct verified *verified, struct prepared *out, struct error *err)
{
    struct worktree_options options = {verified->repo,      verified->worktree_name,
                                       verified->writ_home, backend_for_helpers(verified->backend),
                                       pass_notice,         caller};
    if (worktree_open(&options, &out->worktree, err) < 0)
        return -1;
    const struct worktree_layout *layout = worktree_layout(out->worktree);
    out->setting = (struct plan_setting){
        .repo = verified->repo,
        .root = layout->root,
        .foreign = &layout->foreign,
        .guarded = &layout->guarded,
        .home = verified->home,
        .private_home = layout->home,
        .state = layout->state,
        .writ_home = verified->writ_home,
        .directory = order->directory,
        .environment = &order->environment,
        .team = order->team,
        .isolated = verified->backend->isolates,
    };
    struct sweep_witness witness = {caller, &out->denials};
    return guard_recover(layout->state, (struct guard_listener){on_moved, &witness}, err);
}

static int open_network(const struct order *order, const struct caller *caller,
                        const struct verified *verified, struct lease *lease, struct prepared *out,
                        struct error *err)
{
    struct manifest *manifest = &out->plan.manifest;
    struct egress_setting setting = {
        .lease = lease,
        .ask = &order->ask,
        .caller = caller,
        .backend = verified->backend,
        .writ_home = verified->writ_home,
        .stdio = order->detach ? NULL : order->stdio,
        .joins = order->join != NULL,
    };
    if (verified->backend->isolates && egress_open(&setting, manifest, &out->egress, err) < 0)
        return -1;
    return secrets_open(lease, verified->backend, out->egress, manifest, err);
}

static int enter_git(struct caller *caller, const struct verified *verified, struct lease *lease,
                     struct prepared *out, struct error *err)
{
    struct plan *plan = &out->plan;
    worktree_add_identity(out->worktree, &plan->manifest);
    if (!worktree_layout(out->worktree)->has_git || !plan->shows_git)
        return 0;
    if (verified->backend->in_place && strcmp(verified->worktree_name, ".") == 0)
        return error_set(
            err, ERR_UNSUPPORTED,
            "the backend \"%s\" cannot enforce worktree:. since it cannot put a private "
            "git directory over the main checkout's; pass --worktree NAME",
            verified->backend->name);
    if (worktree_enter(out->worktree, &plan->hidden, &plan->manifest, err) < 0)
        return -1;
    out->publisher =
        publisher_new(&(struct publish_setting){out->worktree, lease, verified->home}, caller);
    return 0;
}

int run_plan(const struct order *order, struct caller *caller, const struct verified *verified,
             const struct admitted *admitted, struct prepared *out, struct error *err)
{
    struct lease *lease = admitted->lease;
    if (open_worktree(order, caller, verified, out, err) < 0 ||
        plan_make(lease->first_grant, &out->setting, &out->plan, err) < 0)
        return -1;
    if (admitted->spare)
        spare_advance(admitted->spare, &out->plan.manifest, out->plan.ready_mounts);
    if (open_network(order, caller, verified, lease, out, err) < 0)
        return -1;
    return verified->backend->isolates ? enter_git(caller, verified, lease, out, err) : 0;
}

/* Makes on the host what the manifest's private places need. */
static int furnish(const struct order *order, const struct lease *lease, struct prepared *out,
                   struct error *err)
{
    const struct plan_setting *setting = &out->setting;
    struct plan *plan = &out->plan;
    /* Where this fails, no worktree can be made either. */
    if (plan->missing_siblings)
        mkdir(plan->missing_siblings, 0777);
    if (private_home_enter(setting, setting->state, &plan->manifest, &out->home_lock, err) < 0)
        return -1;
    for (size_t i = 0; i < order->home_seeds.count; i++)
        if (home_seed(setting, order->home_seeds.items[i], plan, err) < 0)
            return -1;
    if (secrets_furnish(lease, setting->private_home, &plan->manifest, err) < 0)
        return -1;
    return guard_begin(setting->state, lease->run, plan, &out->guard, err);
}

static void add_limits(const struct verified *verified, const char *run_id, struct prepared *out)
{
    const struct limits *limits = &verified->claims.limits;
    if (!limits_any(limits))
        return;
    if (verified->backend->applies_limits)
        out->limiter = LIMITER_BACKEND;
    else
        out->limiter =
            cgroups_make(run_id, limits, &out->cgroups) ? LIMITER_CGROUP : LIMITER_RLIMIT;
    cgroups_add_to(&out->plan.manifest, &out->cgroups);
    if (out->limiter != LIMITER_CGROUP)
        out->plan.manifest.limits = *limits;
}

int run_manifest(const struct order *order, struct caller *caller, const struct verified *verified,
                 const struct admitted *admitted, supervisor_spawner *spawn, struct prepared *out,
                 struct error *err)
{
    struct lease *lease = admitted->lease;
    struct plan *plan = &out->plan;
    lease_keep(lease);
    if (join_listen(lease->run, &out->join_listener, err) < 0 ||
        (order->join && join_fetch(order->join, &out->network, err) < 0) ||
        run_plan(order, caller, verified, admitted, out, err) < 0)
        return -1;
    manifest_set_variable(&plan->manifest, "WRIT_RUN", lease->run);
    plan->manifest.spool = path_join(verified->writ_home, "tmp");
    add_limits(verified, lease->run, out);
    for (size_t i = 0; i < plan->team_directories.count; i++)
        if (directory_make(plan->team_directories.items[i], err) < 0)
            return -1;
    if (verified->backend->isolates && furnish(order, lease, out, err) < 0)
        return -1;

    struct inquiry_setting inquiry = {lease, verified->claims.id, verified->worktree_name,
                                      &out->setting, out->egress != NULL};
    if (inquiries_open(&inquiry, &plan->manifest, &out->inquiries, err) < 0)
        return -1;
    struct gateway_setting gateway = {
        .lease = lease,
        .caller = caller,
        .backend = verified->backend,
        .writ_home = verified->writ_home,
        .run = {lease->run, verified->claims.id, verified->repo, verified->home},
        .spawn = spawn,
    };
    return gateway_start(&gateway, &plan->manifest, &out->gateway, err);
}

int prepared_follow_grant(const struct prepared *prepared, const struct lease *lease,
                          struct error *err)
{
    /* Planned anew, since the command has changed the files that the first plan was made for. */
    CLEANUP(plan_done) struct plan before = {0};
    CLEANUP(plan_done) struct plan after = {0};
    if (plan_make(lease->first_grant, &prepared->setting, &before, err) < 0 ||
        plan_make(lease->grant, &prepared->setting, &after, err) < 0)
        return -1;
    if (plan_keeps(&before, &after, err) < 0)
        return error_wrap(err, "the policy has changed");
    return prepared->guard ? guard_update(prepared->guard, &after, err) : 0;
}

void prepared_sweep(const struct prepared *prepared, const struct caller *caller,
                    struct denials *out)
{
    struct sweep_witness witness = {caller, out};
    struct error err;
    if (prepared->guard &&
        guard_sweep(prepared->guard, (struct guard_listener){on_moved, &witness}, &err) < 0)
        caller_notice(caller, "warning: %s", err.message);
}

void prepared_close_doors(struct prepared *prepared)
{
    fd_close(&prepared->join_listener);
    fd_close(&prepared->network);
    inquiries_close(&prepared->inquiries);
    gateway_stop(&prepared->gateway);
}

void prepared_done(struct prepared *prepared)
{
    cgroups_remove(&prepared->cgroups);
    egress_free(&prepared->egress);
    prepared_close_doors(prepared);
    publisher_free(&prepared->publisher);
    fd_close(&prepared->home_lock);
    guard_free(&prepared->guard);
    plan_done(&prepared->plan);
    worktree_close(&prepared->worktree);
    denials_done(&prepared->denials);
}
