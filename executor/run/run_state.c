#include "executor/run/run_state.h"

#include <stdarg.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/channel.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "executor/backends/cgroup.h"
#include "executor/egress/egress.h"
#include "executor/run/gateway.h"

struct run run_new(const struct run *outer, int front)
{
    return (struct run){.outer = outer,
                        .front = front,
                        .order = ORDER_INIT,
                        .report = report_new(),
                        .home_lock = -1,
                        .join_listener = -1};
}

void run_notice(const struct run *run, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    CLEANUP(string_free) char *text = xvasprintf(format, arguments);
    va_end(arguments);

    if (run->front < 0)
        text_print(stderr, "writ: %s\n", text);
    else
        channel_offer(run->front, "notice", json_pack("{s:o}", "text", json_bytes(text)));
}

struct plan_setting run_setting(const struct run *run)
{
    const struct worktree_layout *layout = worktree_layout(run->worktree);
    return (struct plan_setting){
        .repo = run->repo,
        .root = layout->root,
        .foreign = &layout->foreign,
        .guarded = &layout->guarded,
        .home = run->home,
        .private_home = layout->home,
        .state = layout->state,
        .writ_home = run->writ_home,
        .directory = run->order.directory,
        .environment = &run->order.environment,
        .team = run->order.team,
        .isolated = run->backend->isolates,
    };
}

int run_follow_grant(struct run *run, struct error *err)
{
    /* Planned anew, since the command has changed the files that the first plan was made for. */
    CLEANUP(plan_done) struct plan before = {0};
    CLEANUP(plan_done) struct plan after = {0};
    struct plan_setting setting = run_setting(run);
    if (plan_make(run->lease.first_grant, &setting, &before, err) < 0 ||
        plan_make(run->lease.grant, &setting, &after, err) < 0)
        return -1;
    if (plan_keeps(&before, &after, err) < 0)
        return error_wrap(err, "the policy has changed");
    return run->guard ? guard_update(run->guard, &after, err) : 0;
}

static void on_moved(void *context, const char *path, const char *new_place)
{
    struct run *run = context;
    CLEANUP(string_free)
    char *reason =
        xasprintf("it appeared during a run that is denied it, and is now at %s", new_place);
    report_denial(run->report, "write", path, reason);
    run_notice(run, "moved aside %s\n  %s", path, reason);
}

struct guard_listener run_guard_listener(struct run *run)
{
    return (struct guard_listener){on_moved, run};
}

struct sandbox_term run_term(const struct run *run)
{
    int64_t end_ms = clock_steady_ms() + (run->lease.expires_s * 1000 - clock_now_ms());
    int64_t timeout_ms = run->order.timeout_ms;
    if (timeout_ms > 0 && run->started_ms + timeout_ms < end_ms)
        end_ms = run->started_ms + timeout_ms;
    return (struct sandbox_term){run->lease.heard_ms + run->lease.length_ms, end_ms};
}

void run_done(struct run *run)
{
    spare_free(&run->spare);
    sandbox_free(&run->sandbox);
    cgroups_remove(&run->cgroups);
    egress_free(&run->egress);
    gateway_stop(run);
    publisher_done(&run->publisher);
    fd_close(&run->join_listener);
    fd_close(&run->home_lock);
    guard_free(&run->guard);
    worktree_close(&run->worktree);
    lease_done(&run->lease);
    string_free(&run->worktree_name);
    string_free(&run->repo);
    string_free(&run->home);
    string_free(&run->writ_home);
    claims_done(&run->claims);
    json_free(&run->report);
    order_done(&run->order);
    fd_close(&run->front);
}
