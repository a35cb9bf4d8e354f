#include "executor/run/launch.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/channel.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "executor/backends/cgroup.h"
#include "executor/egress/egress.h"
#include "executor/run/gateway.h"
#include "executor/run/join.h"
#include "executor/run/secrets.h"
#include "executor/workspace/home_seed.h"
#include "executor/workspace/private_home.h"

static void pass_notice(void *run, const char *message)
{
    run_notice(run, "%s", message);
}

static int open_worktree(struct run *run, struct error *err)
{
    struct worktree_options options = {run->repo,      run->worktree_name,
                                       run->writ_home, backend_for_helpers(run->backend),
                                       pass_notice,    run};
    if (worktree_open(&options, &run->worktree, err) < 0)
        return -1;
    return guard_recover(worktree_layout(run->worktree)->state, run_guard_listener(run), err);
}

int run_plan(struct run *run, struct plan *plan, struct error *err)
{
    if (open_worktree(run, err) < 0)
        return -1;
    struct plan_setting setting = run_setting(run);
    if (plan_make(run->lease.first_grant, &setting, plan, err) < 0)
        return -1;
    if (run->spare)
        spare_advance(run->spare, &plan->manifest, plan->ready_mounts);
    if ((run->backend->isolates && egress_open(run, &plan->manifest, err) < 0) ||
        secrets_open(run, &plan->manifest, err) < 0)
        return -1;
    if (!run->backend->isolates)
        return 0;
    worktree_add_identity(run->worktree, &plan->manifest);
    if (!worktree_layout(run->worktree)->has_git || !plan->shows_git)
        return 0;
    if (run->backend->in_place && strcmp(run->worktree_name, ".") == 0)
        return error_set(
            err, ERR_UNSUPPORTED,
            "the backend \"%s\" cannot enforce worktree:. since it cannot put a private "
            "git directory over the main checkout's; pass --worktree NAME",
            run->backend->name);
    if (worktree_enter(run->worktree, &plan->hidden, &plan->manifest, err) < 0)
        return -1;
    publisher_begin(run);
    return 0;
}

/* Makes on the host what the manifest's private places need. */
static int furnish(struct run *run, struct plan *plan, struct error *err)
{
    struct plan_setting setting = run_setting(run);
    const char *state = worktree_layout(run->worktree)->state;
    /* Where this fails, no worktree can be made either. */
    if (plan->missing_siblings)
        mkdir(plan->missing_siblings, 0777);
    if (private_home_enter(&setting, state, &plan->manifest, &run->home_lock, err) < 0)
        return -1;
    for (size_t i = 0; i < run->order.home_seeds.count; i++)
        if (home_seed(&setting, run->order.home_seeds.items[i], plan, err) < 0)
            return -1;
    if (secrets_furnish(run, &plan->manifest, err) < 0)
        return -1;
    return guard_begin(state, run->lease.run, plan, &run->guard, err);
}

static void add_limits(struct run *run, struct manifest *manifest)
{
    const struct limits *limits = &run->claims.limits;
    if (!limits_any(limits))
        return;
    bool grouped =
        !run->backend->applies_limits && cgroups_make(run->lease.run, limits, &run->cgroups);
    cgroups_add_to(manifest, &run->cgroups);
    if (!grouped)
        manifest->limits = *limits;

    json_t *shown = limits_to_json(limits);
    const char *means = grouped ? "cgroup" : run->backend->applies_limits ? "backend" : "rlimit";
    json_put(shown, "enforced_by", json_string(means));
    json_put(run->report, "limits", shown);
}

static int make_manifest(struct run *run, struct plan *plan, struct error *err)
{
    if (run_plan(run, plan, err) < 0)
        return -1;
    manifest_set_variable(&plan->manifest, "WRIT_RUN", run->lease.run);
    plan->manifest.spool = path_join(run->writ_home, "tmp");
    add_limits(run, &plan->manifest);
    for (size_t i = 0; i < plan->team_directories.count; i++)
        if (directory_make(plan->team_directories.items[i], err) < 0)
            return -1;
    if (run->backend->isolates && furnish(run, plan, err) < 0)
        return -1;
    return gateway_start(run, &plan->manifest, err);
}

/* A detached command reads nothing, and shares a log with its supervisor. */
static int redirect_to_log(struct run *run, struct error *err)
{
    CLEANUP(string_free) char *path = xasprintf("%s/logs/%s.log", run->writ_home, run->lease.run);
    CLEANUP(string_free) char *directory = path_parent(path);
    if (directory_make(directory, err) < 0)
        return -1;
    int *stdio = run->order.stdio;
    order_close_streams(&run->order);
    if ((stdio[0] = open("/dev/null", O_RDONLY | O_CLOEXEC)) < 0 ||
        (stdio[1] = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600)) < 0 ||
        (stdio[2] = fcntl(stdio[1], F_DUPFD_CLOEXEC, 0)) < 0 || dup2(stdio[1], STDERR_FILENO) < 0)
        return error_errno(err, "cannot create %s", path);
    json_put(run->report, "log", json_bytes(path));
    return 0;
}

/* Making a worktree can take long, and the run may have been ended or its rights cut meanwhile. */
static bool is_still_wanted(struct run *run)
{
    lease_keep(&run->lease);
    struct error err;
    if (run->lease.over)
        report_conclude(run->report, run->lease.outcome, run->lease.reason);
    else if (run->lease.grant != run->lease.first_grant && run_follow_grant(run, &err) < 0)
        report_conclude(run->report, OUTCOME_POLICY_CHANGED, err.message);
    else if (poll(&(struct pollfd){run->front, POLLIN, 0}, 1, 0) > 0)
        report_conclude(run->report, OUTCOME_ABANDONED, "interrupted before the command started");
    else
        return true;
    return false;
}

static int start(struct run *run, const struct manifest *manifest, int network, struct error *err)
{
    char *shell[] = {"/bin/sh", "-c", "--", run->order.shell, NULL};
    const int *stdio = run->order.stdio;
    run->started_ms = clock_steady_ms();
    struct sandbox_spec spec = {
        .backend = run->backend,
        .manifest = manifest,
        .command =
            run->order.shell ? &(struct strings){shell, COUNT(shell) - 1} : &run->order.command,
        .stdio = {stdio[0], stdio[1], stdio[2]},
        .network = network,
        .term = run_term(run),
        .spare = run->spare,
    };
    if (!run->backend->isolates)
        run_notice(run, "warning: no sandbox; the command can do anything that you can");
    int result = sandbox_start(&spec, &run->sandbox, err);
    spare_free(&run->spare);
    return result;
}

static void tell_front(struct run *run)
{
    order_close_streams(&run->order);
    if (!run->order.detach) {
        int *terminal = &run->sandbox->terminal;
        channel_send_fds(run->front, "started", NULL, terminal, *terminal >= 0);
        return;
    }
    report_conclude(run->report, OUTCOME_DETACHED, NULL);
    channel_send(run->front, "report", json_pack("{s:O}", "report", run->report));
    fd_close(&run->front);
}

bool run_launch(struct run *run)
{
    CLEANUP(plan_done) struct plan plan = {0};
    CLEANUP(fd_close) int network = -1;
    struct error err;
    lease_keep(&run->lease);
    if (join_listen(run->lease.run, &run->join_listener, &err) < 0 ||
        (run->order.join && join_fetch(run->order.join, &network, &err) < 0) ||
        make_manifest(run, &plan, &err) < 0 ||
        (run->order.detach && redirect_to_log(run, &err) < 0)) {
        report_failure(run->report, &err);
        return false;
    }
    if (!is_still_wanted(run))
        return false;
    if (egress_publish(run, &err) < 0 || start(run, &plan.manifest, network, &err) < 0) {
        report_failure(run->report, &err);
        if (err.code == ERR_NOT_FOUND)
            report_conclude(run->report, OUTCOME_NOT_FOUND, err.message);
        return false;
    }
    channel_hurry(true);
    tell_front(run);
    channel_hurry(false);
    return true;
}
