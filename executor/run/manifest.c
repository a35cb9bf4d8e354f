#include "executor/run/manifest.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/system/landlock_abi.h"
#include "executor/backends/cgroup.h"
#include "executor/gateway/git_remotes.h"
#include "executor/gateway/secrets.h"
#include "executor/guard/calls/trap.h"
#include "executor/guard/unwatched.h"
#include "executor/manifest/host_sockets.h"
#include "executor/manifest/tool_configs.h"
#include "executor/paths/toolchains.h"
#include "executor/protocol/join.h"
#include "executor/run/setup.h"
#include "executor/workspace/home_seed.h"
#include "executor/workspace/private_home.h"

static void pass_notice(void *caller, const char *message)
{
    caller_notice(caller, "%s", message);
}

int run_open_worktree(const struct order *order, struct caller *caller,
                      const struct verified *verified, struct lease *lease, struct prepared *out,
                      struct error *err)
{
    struct worktree_options options = {verified->repo,      verified->worktree_name,
                                       verified->writ_home, backend_for_helpers(verified->backend),
                                       pass_notice,         .context = caller};
    options.is_for_writ = order->is_writs;
    options.user = order->opened_by ? USER_SESSION : order->session ? USER_COMMAND : USER_RUN;
    if (worktree_open(&options, &out->worktree, err) < 0 ||
        (!order_enters_session(order) &&
         run_setup(order, caller, verified, lease, out->worktree, err) < 0))
        return -1;
    const struct worktree_layout *layout = worktree_layout(out->worktree);
    const struct backend *backend = verified->backend;
    out->origins = origins_new(out->worktree, verified->home, verified->writ_home);
    toolchains_find(out->origins, &out->toolchains);
    out->layer = (struct private_layer){layout->state, .root = layout->root};
    out->setting = (struct plan_setting){
        .bounds = &out->origins->bounds,
        .private_home = layout->home,
        .state = layout->state,
        .directory = order->directory,
        .environment = &order->environment,
        .team = order->team,
        .isolated = backend->isolates,
        .guarded = backend->can_guard && backend->can_guard(),
    };
    if (order->trace && !out->setting.guarded)
        return error_set(err, ERR_UNSUPPORTED,
                         "--trace needs the file guard, which the backend \"%s\" cannot have here",
                         backend->name);
    if (worktree_sign_in(out->worktree, err) < 0)
        return -1;
    return private_layer_hold(layout->state, &out->layer_lock, err);
}

/* Appends the paths that it mounts in `into`, relative to the root. */
static int mount_layer(struct prepared *out, struct manifest *into, struct strings *layered,
                       struct error *err)
{
    struct private_layer *layer = &out->layer;
    struct plan *plan = &out->plan;
    bool guarded = out->setting.guarded;
    if (!guarded && unwatched_prepare_layer(plan->judge, layer, err) < 0)
        return -1;

    private_layer_read(layer);
    for (const struct layered *item = layer->items; item < layer->items + layer->count; item++) {
        const struct mount *outer =
            manifest_find(&plan->manifest, plan->manifest.mount_count, item->path);
        enum access access = cursor_access(path_judge_look(plan->judge, item->path));
        if (!outer || !mount_is_bound(outer) || access < (guarded ? ACCESS_READ : ACCESS_WRITE))
            continue;
        if (private_layer_mount(layer, item, guarded, &plan->manifest, into, err) < 0)
            return -1;
        strings_add(layered, path_below(layer->root, item->path));
    }
    return 0;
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
        .stdio = order->detach || order->session ? NULL : order->stdio,
        .joins = order->join != NULL,
    };
    if (verified->backend->isolates && egress_open(&setting, manifest, &out->egress, err) < 0)
        return -1;
    if (secrets_open(lease, verified->backend, out->egress, manifest, err) < 0)
        return -1;
    if (!out->egress || out->setting.guarded || trap_can_serve(true))
        return 0;
    return egress_do_without_trap(out->egress, manifest, err);
}

static bool may_read_personal(void *judge, const char *relative)
{
    CLEANUP(string_free)
    char *path = path_join(((struct path_judge *)judge)->bounds.root, relative);
    const struct cursor *cursor = path_judge_look(judge, path);
    return cursor_access(cursor) >= ACCESS_READ && !cursor->personal_read;
}

static int enter_git(struct caller *caller, const struct verified *verified, struct lease *lease,
                     struct manifest *layer_mounts, struct prepared *out, struct error *err)
{
    struct plan *plan = &out->plan;
    CLEANUP(strings_done) struct strings layered = {0};
    if (!verified->backend->in_place && mount_layer(out, layer_mounts, &layered, err) < 0)
        return -1;
    worktree_add_identity(out->worktree, &plan->manifest);
    if (!worktree_layout(out->worktree)->has_git || !plan->shows_git)
        return 0;
    if (verified->backend->in_place && strcmp(verified->worktree_name, ".") == 0)
        return error_set(
            err, ERR_UNSUPPORTED,
            "the backend \"%s\" cannot enforce worktree:. since it cannot put a private "
            "git directory over the main checkout's; pass --worktree NAME",
            verified->backend->name);
    struct worktree_view view = {&plan->hidden, &plan->frozen, &layered};
    if (worktree_enter(out->worktree, &view, &plan->manifest, err) < 0)
        return -1;
    out->publisher = publisher_new(&(struct publish_setting){out->worktree, lease, verified->home,
                                                             verified->writ_home, plan->judge},
                                   caller);
    return 0;
}

static void add_project_variables(const struct project *project, struct manifest *manifest)
{
    for (size_t i = 0; i < project->env.count; i++) {
        const char *entry = project->env.items[i];
        CLEANUP(string_free) char *name = xstrndup(entry, strcspn(entry, "="));
        manifest_set_variable(manifest, name, entry + strlen(name) + 1);
    }
}

struct waiting {
    const struct caller *caller;
    struct lease *lease;
};

static void tell_waiting(void *waiting, const char *message)
{
    caller_notice(((const struct waiting *)waiting)->caller, "%s", message);
}

static bool still_waits(void *context)
{
    const struct waiting *waiting = context;
    if (waiting->lease->run)
        lease_keep(waiting->lease);
    return !waiting->lease->over && !caller_interrupts(waiting->caller, 0);
}

/* A plan that has folders turned into copies must be made again, to cover what they hold. */
static int provide_and_plan(const struct order *order, struct caller *caller,
                            const struct verified *verified, const struct admitted *admitted,
                            struct prepared *out, struct error *err)
{
    int errors = order->stdio[STDERR_FILENO];
    struct reporter reporter = {isatty(errors) ? errors : -1, tell_waiting, still_waits,
                                .context = &(struct waiting){caller, admitted->lease}};
    bool can_overlay = out->setting.guarded && !verified->backend->in_place;
    if (provision_begin(out->origins, can_overlay, &reporter, &out->provision, err) < 0)
        return -1;
    out->setting.aliases = provision_aliases(out->provision);
    for (bool has_changed = true, is_first = true; has_changed; is_first = false) {
        plan_done(&out->plan);
        if (plan_make(admitted->lease->first_grant, &out->setting, &out->plan, err) < 0)
            return -1;
        if (tool_configs_furnish(&out->plan.manifest, out->setting.state, err) < 0)
            return -1;
        if (admitted->spare && is_first)
            spare_sandbox_advance(admitted->spare, &out->plan.manifest, out->plan.ready_mounts);
        if (provision_settle(out->provision, &out->plan, &has_changed, err) < 0)
            return -1;
    }
    return 0;
}

int run_plan(const struct order *order, struct caller *caller, const struct verified *verified,
             const struct admitted *admitted, struct prepared *out, struct error *err)
{
    struct lease *lease = admitted->lease;
    if (run_open_worktree(order, caller, verified, lease, out, err) < 0 ||
        provide_and_plan(order, caller, verified, admitted, out, err) < 0)
        return -1;
    toolchains_straighten_path(&out->plan.manifest);
    add_project_variables(&verified->project, &out->plan.manifest);
    if (open_network(order, caller, verified, lease, out, err) < 0)
        return -1;
    struct manifest *manifest = &out->plan.manifest;
    if (verified->backend->isolates && enter_git(caller, verified, lease, manifest, out, err) < 0)
        return -1;
    git_remotes_redirect(lease, out->worktree, manifest);
    struct worktree_reader reader = {verified->claims.id, may_read_personal, out->plan.judge};
    return out->publisher ? worktree_serve_filters(out->worktree, &reader, manifest, err) : 0;
}

int run_plan_command(struct caller *caller, const struct verified *verified, struct lease *lease,
                     struct prepared *out, struct error *err)
{
    /* The session's guard mounts these as they come. */
    CLEANUP(manifest_done) struct manifest layer_mounts = {0};
    publisher_free(&out->publisher);
    plan_done(&out->plan);
    if (plan_make(lease->first_grant, &out->setting, &out->plan, err) < 0)
        return -1;
    return out->setting.isolated ? enter_git(caller, verified, lease, &layer_mounts, out, err) : 0;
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
    if (order->moves_home)
        private_home_move(setting, &plan->manifest);
    if (secrets_furnish(lease, setting->private_home, &plan->manifest, err) < 0)
        return -1;
    CLEANUP(string_free) char *blank = path_join(setting->state, PLAN_BLANK);
    for (size_t i = 0; i < plan->manifest.mount_count; i++)
        if (strcmp(plan->manifest.mounts[i].source, blank) == 0 && plan_make_blank(blank, err) < 0)
            return -1;
    return setting->guarded || order->session
               ? 0
               : unwatched_keep_work(out->origins, plan, lease->run, err);
}

static int show_failure_log(const char *text, struct prepared *out, struct error *err)
{
    const char *inside = MANIFEST_RUNTIME "/failure.log";
    CLEANUP(string_free) char *outside = path_join(out->setting.state, "failure.log");
    manifest_add(&out->plan.manifest, MOUNT_READ, inside, outside);
    manifest_set_variable(&out->plan.manifest, "WRIT_FAILURE_LOG",
                          out->setting.isolated ? inside : outside);
    return file_replace(outside, span_of(text), FILE_CACHED, err);
}

static void add_limits(const struct verified *verified, const char *run_id, struct prepared *out)
{
    const struct limits *limits = &verified->claims.limits;
    if (!limits_any(limits))
        return;
    out->plan.manifest.memory_bytes = limits->memory_bytes;
    struct limits *left = &out->plan.manifest.limits;
    *left = *limits;
    if (verified->backend->applies_limits) {
        out->limiter = LIMITER_BACKEND;
        return;
    }
    cgroups_make(run_id, left, &out->cgroups);
    cgroups_add_to(&out->plan.manifest, &out->cgroups);
    if (out->cgroups.count == 0)
        out->limiter = LIMITER_RLIMIT;
    else
        out->limiter = limits_any(left) ? LIMITER_BOTH : LIMITER_CGROUP;
}

/* The guard judges each connection. Without it, a container may have a kernel of its own. */
static void limit_sockets(const struct caller *caller, const struct backend *backend,
                          struct prepared *out)
{
    bool guarded = out->setting.guarded;
    bool needs_wall = landlock_abi() < LANDLOCK_ABI_SOCKETS;
    if (!backend->isolates || backend->in_place || (guarded && !needs_wall))
        return;
    CLEANUP(string_free) char *place = host_sockets_find(out->plan.judge, &out->plan.manifest);
    if (place)
        out->plan.manifest.unix_sockets = guarded ? UNIX_SOCKETS_CONNECTING : UNIX_SOCKETS_PAIRS;
    if (place && !guarded && needs_wall)
        caller_notice(caller,
                      "warning: the command can use no Unix socket, since its rights cover %s\n"
                      "  without the file guard or Linux 7.1, nothing else keeps it from the "
                      "host's services; grant narrower paths",
                      place);
}

int run_manifest(const struct order *order, struct caller *caller, const struct verified *verified,
                 const struct admitted *admitted, supervisor_spawner *spawn, struct prepared *out,
                 struct error *err)
{
    struct lease *lease = admitted->lease;
    struct plan *plan = &out->plan;
    lease_keep(lease);
    /* On the loopback of a setup, a worker could serve what all others then get. */
    if ((!order->is_writs && join_listen(lease->run, &out->join_listener, err) < 0) ||
        (order->join && join_fetch(order->join, &out->network, err) < 0) ||
        run_plan(order, caller, verified, admitted, out, err) < 0)
        return -1;
    manifest_set_variable(&plan->manifest, "WRIT_RUN", lease->run);
    if (order->session)
        manifest_set_variable(&plan->manifest, "WRIT_SESSION", order->session);
    plan->manifest.spool = path_join(verified->writ_home, "tmp");
    add_limits(verified, lease->run, out);
    limit_sockets(caller, verified->backend, out);
    for (size_t i = 0; i < plan->team_directories.count; i++)
        if (directory_make(plan->team_directories.items[i], err) < 0)
            return -1;
    if (order->failure_log && show_failure_log(order->failure_log, out, err) < 0)
        return -1;
    if (verified->backend->isolates && furnish(order, lease, out, err) < 0)
        return -1;

    struct inquiry_setting inquiry = {lease,
                                      &verified->claims,
                                      verified->worktree_name,
                                      &out->setting,
                                      out->origins,
                                      out->egress != NULL,
                                      &verified->project,
                                      out->publisher ? publisher_precheck : NULL,
                                      out->publisher};
    if (inquiries_open(&inquiry, &admitted->socket, &plan->manifest, &out->inquiries, err) < 0)
        return -1;
    struct gateway_setting gateway = {
        .lease = lease,
        .caller = caller,
        .backend = verified->backend,
        .writ_home = verified->writ_home,
        .run = {lease->run, verified->claims.id, verified->repo, .home = verified->home},
        .spawn = spawn,
    };
    if (gateway_start(&gateway, &plan->manifest, &out->gateway, err) < 0)
        return -1;

    struct file_guard_setting guard = {out->origins,
                                       plan,
                                       lease,
                                       caller,
                                       verified->backend,
                                       provision_overlay_mounts(out->provision),
                                       .judges = out->setting.guarded,
                                       .traces = order->trace};
    return file_guard_new(&guard, &out->guard, err);
}
