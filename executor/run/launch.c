#include "executor/run/launch.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/system/channel.h"
#include "base/system/landlock_abi.h"
#include "executor/backends/stream_pipe.h"

static int redirect_to_nothing(struct order *order, struct error *err)
{
    order_close_streams(order);
    for (size_t i = 0; i < COUNT(order->stdio); i++)
        if ((order->stdio[i] = open("/dev/null", O_RDWR | O_CLOEXEC)) < 0)
            return error_errno(err, "cannot open /dev/null");
    return 0;
}

/*
 * By /dev/stdin a command gets to its input on the host's own mount, which is writable. Landlock
 * refuses to empty it there from Linux 6.2, and before that only the file guard does.
 */
static int protect_inputs(const struct order *order, const struct prepared *prepared,
                          struct spare_sandbox **spare, struct error *err)
{
    const struct plan_setting *setting = &prepared->setting;
    if (!setting->isolated || setting->guarded || landlock_abi() >= LANDLOCK_ABI_TRUNCATE)
        return 0;
    for (size_t i = 0; i < COUNT(order->stdio); i++) {
        int fd = order->stdio[i];
        struct stat status;
        pid_t copier = 0;
        if (fstat(fd, &status) < 0 || !(S_ISREG(status.st_mode) || S_ISBLK(status.st_mode)) ||
            (fcntl(fd, F_GETFL) & (O_ACCMODE | O_PATH)) != O_RDONLY)
            continue;
        *spare = NULL; /* it has the file already */
        if (stream_pipe_replace(fd, true, &copier, err) < 0)
            return -1;
    }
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

static int on_pause(const void *context, int root, int mounts, int network, struct error *err)
{
    const struct prepared *prepared = context;
    const struct overlay_mounts *overlay_mounts = provision_overlay_mounts(prepared->provision);
    if (overlay_mounts_any_mounted(overlay_mounts) &&
        overlay_mounts_attach(overlay_mounts, root, mounts, err) < 0)
        return -1;
    return egress_enter(prepared->egress, network, err);
}

/* A shell that has a trap to run does not become its last command, which might change directory. */
static void spell_command(const struct order *order, struct strings *out)
{
    if (order->shell)
        STRINGS_ADD(out, "/bin/sh", "-c", "--", order->shell);
    strings_add_all(out, &order->command);
    if (order->cd != CD_KEEP)
        return;
    CLEANUP(string_free) char *line = out->items[out->count - 1];
    out->items[out->count - 1] = xconcat("trap : EXIT; ", line);
}

static int start(const struct order *order, const struct backend *backend,
                 const struct admitted *admitted, const struct prepared *prepared,
                 struct launched *out, struct error *err)
{
    CLEANUP(strings_done) struct strings command = {0};
    spell_command(order, &command);
    out->started_ms = clock_steady_ms();
    out->timeout_at_ms = order->timeout_ms > 0 ? out->started_ms + order->timeout_ms : INT64_MAX;
    struct sandbox_spec spec = {
        .backend = backend,
        .manifest = &prepared->plan.manifest,
        .command = &command,
        .stdio = {order->stdio[0], order->stdio[1], order->stdio[2]},
        .network = prepared->network,
        .term = launched_term(out, admitted->lease),
        .spare = admitted->spare,
    };
    if (protect_inputs(order, prepared, &spec.spare, err) < 0)
        return -1;
    if (prepared->session_client)
        return sandbox_enter(&spec, &prepared->session_client->jail, &out->sandbox, err);

    if (overlay_mounts_any_mounted(provision_overlay_mounts(prepared->provision)) ||
        egress_has_entrances(prepared->egress))
        spec.on_pause = on_pause;
    spec.pause_context = prepared;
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
    if ((order->detach && detached_open(order, verified, lease->run, &out.detached, &err) < 0) ||
        (order->opened_by && redirect_to_nothing(order, &err) < 0)) {
        out.ending = ending_of_failure(&err);
        return out;
    }
    if (!is_still_wanted(caller, lease, prepared, &out.ending))
        return out;
    if (!verified->backend->isolates && !order->opened_by)
        caller_notice(caller, "warning: no sandbox; the command can do anything that you can");
    if (egress_publish(prepared->egress, &err) < 0 ||
        start(order, verified->backend, admitted, prepared, &out, &err) < 0) {
        out.ending = err.code == ERR_NOT_FOUND ? ending_new(OUTCOME_NOT_FOUND, err.message)
                                               : ending_of_failure(&err);
        return out;
    }
    hand_over(order, caller, out.sandbox);
    detached_attach(out.detached, out.sandbox);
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
    detached_free(&launched->detached);
}
