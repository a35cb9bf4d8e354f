#include "executor/run/launch.h"

#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/channel.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"

/* A detached command reads nothing, and shares a log with its supervisor. */
static int redirect_to_log(struct order *order, const char *writ_home, const char *run_id,
                           char **log, struct error *err)
{
    CLEANUP(string_free) char *path = xasprintf("%s/logs/%s.log", writ_home, run_id);
    CLEANUP(string_free) char *directory = path_parent(path);
    if (directory_make(directory, err) < 0)
        return -1;
    int *stdio = order->stdio;
    order_close_streams(order);
    if ((stdio[0] = open("/dev/null", O_RDONLY | O_CLOEXEC)) < 0 ||
        (stdio[1] = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600)) < 0 ||
        (stdio[2] = fcntl(stdio[1], F_DUPFD_CLOEXEC, 0)) < 0 || dup2(stdio[1], STDERR_FILENO) < 0)
        return error_errno(err, "cannot create %s", path);
    *log = TAKE(path);
    return 0;
}

/* Making a worktree can take long, and the run may have been ended or its rights cut meanwhile. */
static bool is_still_wanted(const struct caller *caller, struct lease *lease,
                            const struct prepared *prepared, struct ending *ending)
{
    lease_keep(lease);
    struct error err;
    if (lease->over)
        *ending = ending_new(lease->outcome, lease->reason);
    else if (lease->grant != lease->first_grant && prepared_follow_grant(prepared, lease, &err) < 0)
        *ending = ending_new(OUTCOME_POLICY_CHANGED, err.message);
    else if (caller_interrupts(caller, 0))
        *ending = ending_new(OUTCOME_ABANDONED, "interrupted before the command started");
    else
        return true;
    return false;
}

static int attach_grafts(const void *grafts, int root, int mounts, struct error *err)
{
    return grafts_attach(grafts, root, mounts, err);
}

static int start(const struct order *order, const struct backend *backend,
                 const struct admitted *admitted, const struct prepared *prepared,
                 struct launched *out, struct error *err)
{
    char *shell[] = {"/bin/sh", "-c", "--", order->shell, NULL};
    out->started_ms = clock_steady_ms();
    out->timeout_at_ms = order->timeout_ms > 0 ? out->started_ms + order->timeout_ms : INT64_MAX;
    const struct grafts *grafts = provision_grafts(prepared->provision);
    struct sandbox_spec spec = {
        .backend = backend,
        .manifest = &prepared->plan.manifest,
        .command = order->shell ? &(struct strings){shell, COUNT(shell) - 1} : &order->command,
        .stdio = {order->stdio[0], order->stdio[1], order->stdio[2]},
        .network = prepared->network,
        .term = launched_term(out, admitted->lease),
        .spare = admitted->spare,
        .on_pause = grafts_any_mounted(grafts) ? attach_grafts : NULL,
        .pause_context = grafts,
    };
    file_guard_equip(prepared->guard, &spec);
    return sandbox_start(&spec, &out->sandbox, err);
}

static void hand_over(struct order *order, const struct caller *caller, struct sandbox *sandbox)
{
    channel_hurry(true);
    order_close_streams(order);
    if (!order->detach)
        channel_send_fds(caller->front, "started", NULL, &sandbox->terminal,
                         sandbox->terminal >= 0);
    channel_hurry(false);
}

struct launched run_launch(struct order *order, const struct caller *caller,
                           const struct verified *verified, const struct admitted *admitted,
                           const struct prepared *prepared)
{
    struct launched out = {0};
    struct lease *lease = admitted->lease;
    struct error err;
    if (order->detach &&
        redirect_to_log(order, verified->writ_home, lease->run, &out.log, &err) < 0) {
        out.ending = ending_of_failure(&err);
        return out;
    }
    if (!is_still_wanted(caller, lease, prepared, &out.ending))
        return out;
    if (!verified->backend->isolates)
        caller_notice(caller, "warning: no sandbox; the command can do anything that you can");
    if (egress_publish(prepared->egress, &err) < 0 ||
        start(order, verified->backend, admitted, prepared, &out, &err) < 0) {
        out.ending = err.code == ERR_NOT_FOUND ? ending_new(OUTCOME_NOT_FOUND, err.message)
                                               : ending_of_failure(&err);
        return out;
    }
    hand_over(order, caller, out.sandbox);
    return out;
}

struct sandbox_term launched_term(const struct launched *launched, const struct lease *lease)
{
    int64_t expiry_ms = clock_steady_ms() + (lease->expires_s * 1000 - clock_now_ms());
    return (struct sandbox_term){lease->heard_ms + lease->length_ms,
                                 MIN(expiry_ms, launched->timeout_at_ms)};
}

void launched_done(struct launched *launched)
{
    sandbox_free(&launched->sandbox);
    ending_done(&launched->ending);
    string_free(&launched->log);
}
