#include "executor/run/prepared.h"

#include "base/alloc.h"
#include "base/file.h"
#include "executor/backends/cgroup.h"
#include "executor/guard/unwatched.h"
#include "executor/manifest/environment.h"
#include "executor/paths/toolchains.h"

/* Before the run's id: for what is changed while processes outlast their command. */
#define UNDO_SET_OF_LINGERING "after-"

/* On facts that are read anew, since the command has changed the files. */
static int plan_again(const struct prepared *prepared, const struct grant *grant,
                      struct origins *origins, struct plan *out, struct error *err)
{
    struct plan_setting setting = prepared->setting;
    setting.bounds = &origins->bounds;
    setting.guarded = false;
    return plan_make(grant, &setting, out, err);
}

static struct origins *origins_anew(const struct prepared *prepared)
{
    const struct path_bounds *bounds = prepared->setting.bounds;
    struct origins *origins = origins_new(prepared->worktree, bounds->home, bounds->writ_home);
    origins_borrow_staged(origins, prepared->origins);
    return origins;
}

static int keep_variables(const struct prepared *prepared, const struct lease *lease,
                          struct error *err)
{
    CLEANUP(plan_done) struct plan before = {0};
    CLEANUP(plan_done) struct plan after = {0};
    environment_pass(lease->first_grant, prepared->setting.environment, &before.manifest);
    environment_pass(lease->grant, prepared->setting.environment, &after.manifest);
    return plan_keeps(&before, &after, err) < 0 ? error_wrap(err, "the policy has changed") : 0;
}

int prepared_follow_grant(const struct prepared *prepared, const struct lease *lease,
                          struct error *err)
{
    /* The session sees to the paths, and knows only its first caller's variables. */
    if (prepared->session_client)
        return keep_variables(prepared, lease, err);
    CLEANUP(origins_free) struct origins *origins = origins_anew(prepared);
    CLEANUP(plan_done) struct plan before = {0};
    CLEANUP(plan_done) struct plan after = {0};
    if (plan_again(prepared, lease->first_grant, origins, &before, err) < 0 ||
        plan_again(prepared, lease->grant, origins, &after, err) < 0)
        return -1;
    if (plan_keeps(&before, &after, err) < 0 ||
        provision_keeps(prepared->provision, after.judge, err) < 0)
        return error_wrap(err, "the policy has changed");
    return 0;
}

char *prepared_find_gain(const struct prepared *prepared, const struct lease *lease)
{
    struct error err;
    CLEANUP(origins_free) struct origins *origins = origins_anew(prepared);
    CLEANUP(plan_done) struct plan before = {0};
    CLEANUP(plan_done) struct plan after = {0};
    struct plan_setting setting = prepared->setting;
    setting.bounds = &origins->bounds;
    if (plan_make(lease->first_grant, &setting, &before, &err) < 0 ||
        plan_make(lease->grant, &setting, &after, &err) < 0)
        return xstrdup(err.message);
    const char *path = plan_find_gain(&before, &after);
    return path ? xconcat("the token has a new right to ", path) : NULL;
}

static bool is_unwatched(const struct prepared *prepared)
{
    return prepared->plan.judge && prepared->setting.isolated && !prepared->setting.guarded;
}

static void finish_unwatched(const struct prepared *prepared, const struct lease *lease,
                             const char *undo_set, const struct caller *caller, struct denials *out)
{
    struct error err;
    CLEANUP(origins_free) struct origins *origins = origins_anew(prepared);
    CLEANUP(plan_done) struct plan after = {0};
    if (unwatched_sift_work(origins, undo_set, &err) < 0)
        caller_notice(caller, "warning: %s", err.message);
    if (plan_again(prepared, lease->first_grant, origins, &after, &err) < 0)
        caller_notice(caller, "warning: %s", err.message);
    else
        unwatched_report(&prepared->plan, &after, &prepared->layer, caller, out);
}

void prepared_finish_files(const struct prepared *prepared, const struct lease *lease,
                           const struct caller *caller, struct denials *out)
{
    struct session_client *session = prepared->session_client;
    file_guard_finish(prepared->guard, out);
    session_client_leave(session);
    if (session)
        denials_add_all(out, &session->denials);
    if (!prepared->session_server && (!session || session->entered) && is_unwatched(prepared))
        finish_unwatched(prepared, lease, lease->run, caller, out);
}

void prepared_begin_lingering(const struct prepared *prepared, const struct lease *lease,
                              const struct caller *caller)
{
    if (!is_unwatched(prepared))
        return;
    struct error err;
    CLEANUP(origins_free) struct origins *origins = origins_anew(prepared);
    CLEANUP(string_free) char *undo_set = xconcat(UNDO_SET_OF_LINGERING, lease->run);
    if (unwatched_keep_work(origins, &prepared->plan, undo_set, &err) < 0)
        caller_notice(caller, "warning: what its processes remove from now on is not kept: %s",
                      err.message);
}

void prepared_finish_lingering(const struct prepared *prepared, const struct lease *lease,
                               const struct caller *caller, struct denials *out)
{
    CLEANUP(string_free) char *undo_set = xconcat(UNDO_SET_OF_LINGERING, lease->run);
    if (is_unwatched(prepared))
        finish_unwatched(prepared, lease, undo_set, caller, out);
}

static void await_saved_notes(const struct prepared *prepared)
{
    file_guard_settle(prepared->guard);
    if (prepared->session_client && prepared->session_client->saved_at.tv_sec)
        made_await_tick(prepared->session_client->saved_at);
}

void prepared_settle_worktree(const struct prepared *prepared)
{
    worktree_settle(prepared->worktree);
    await_saved_notes(prepared);
}

void prepared_leave_worktree(struct prepared *prepared)
{
    private_layer_release(prepared->layer.state, prepared->layer.root, &prepared->layer_lock);
    provision_leave(prepared->provision);
    worktree_close(&prepared->worktree);
    await_saved_notes(prepared);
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
    prepared_leave_worktree(prepared);
    file_guard_free(&prepared->guard);
    plan_done(&prepared->plan);
    provision_free(&prepared->provision);
    private_layer_done(&prepared->layer);
    origins_free(&prepared->origins);
    toolchains_done(&prepared->toolchains);
    session_client_free(&prepared->session_client);
    session_server_free(&prepared->session_server);
    string_free(&prepared->session_place);
}
