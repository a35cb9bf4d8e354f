#include "executor/run/supervise.h"

#include <poll.h>
#include <signal.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/channel.h"
#include "base/clock.h"
#include "executor/backends/cgroup.h"
#include "executor/gateway/join.h"
#include "executor/lease/asks.h"

/* The warning comes when a tenth of the token's life is left, and at most this early. */
#define EXPIRY_WARNING_MS 300000

struct watch {
    const struct caller *caller;
    const struct claims *claims;
    const struct prepared *prepared;
    const struct launched *launched;
    struct lease *lease;
    struct sandbox *sandbox;
    struct asks *asks;
    struct supervised *out;

    int64_t version;      /* of the grant that was last held against the plan */
    int64_t heard_ms;     /* as init last knew it */
    int64_t warned_for_s; /* the expiry that the user was told of */
    bool stopped;         /* by us, and `out` has the ending */
};

static void stop(struct watch *watch, enum outcome outcome, const char *reason)
{
    if (watch->stopped)
        return;
    sandbox_kill(watch->sandbox);
    watch->stopped = true;
    watch->out->ending = ending_of_stop(outcome, reason);
}

static void follow_lease(struct watch *watch)
{
    const struct lease *lease = watch->lease;
    bool changed = lease->version != watch->version;
    struct error err;
    if (!lease->over && changed) {
        egress_follow(watch->prepared->egress);
        file_guard_follow(watch->prepared->guard);
    }
    if (lease->over) {
        stop(watch, lease->outcome, lease->reason);
    } else if (changed && prepared_follow_grant(watch->prepared, lease, &err) < 0) {
        stop(watch, OUTCOME_POLICY_CHANGED, err.message);
    } else if (changed || lease->heard_ms != watch->heard_ms) {
        sandbox_extend(watch->sandbox, launched_term(watch->launched, lease));
        watch->version = lease->version;
        watch->heard_ms = lease->heard_ms;
    }
}

/* Gives the time at which to call again. */
static int64_t warn_of_expiry(struct watch *watch)
{
    int64_t expires_s = watch->lease->expires_s;
    if (watch->warned_for_s == expires_s)
        return INT64_MAX;
    int64_t ahead_ms = MIN((expires_s - watch->claims->issued_s) * 100, EXPIRY_WARNING_MS);
    int64_t left_ms = expires_s * 1000 - clock_now_ms();
    if (left_ms > ahead_ms)
        return clock_steady_ms() + left_ms - ahead_ms;

    CLEANUP(buf_done) struct buf left = {0};
    duration_format(&left, (left_ms + 999) / 1000);
    caller_notice(watch->caller,
                  "warning: the token expires in %s, and this run with it\n"
                  "  an ancestor or an admin can run: writ token renew %s",
                  buf_text(&left), watch->claims->id);
    watch->warned_for_s = expires_s;
    return INT64_MAX;
}

static void on_sandbox(const struct watch *watch)
{
    const struct caller *caller = watch->caller;
    switch (sandbox_next(watch->sandbox)) {
    case SANDBOX_SUSPENDED:
        channel_offer(caller->front, "suspended", NULL);
        break;
    case SANDBOX_FROZEN:
        caller_notice(caller, "the server does not answer; the command is frozen until it does");
        break;
    case SANDBOX_THAWED:
        caller_notice(caller, "the server is back; the command goes on");
        break;
    case SANDBOX_ENDED:
        break;
    }
}

static void on_front(struct watch *watch)
{
    struct message message = {0};
    struct error err;
    channel_hurry(true);
    bool heard = channel_receive_now(watch->caller->front, &message, &err) == 0;
    int64_t number = message_number(&message, "number");
    message_done(&message);
    channel_hurry(false);

    if (!heard)
        stop(watch, OUTCOME_ABANDONED, "`writ run` was killed");
    else if (number > 0 && number < NSIG)
        sandbox_signal(watch->sandbox, (int)number);
}

static int64_t earlier(int64_t one_ms, int64_t other_ms)
{
    return one_ms < other_ms ? one_ms : other_ms;
}

static void take_turn(struct watch *watch)
{
    const struct prepared *prepared = watch->prepared;
    int64_t wake_ms = lease_keep(watch->lease);
    follow_lease(watch);
    wake_ms = earlier(wake_ms, file_guard_tick(prepared->guard));
    if (file_guard_has_failed(prepared->guard))
        stop(watch, OUTCOME_ABANDONED, "the file guard has ended, or does not answer");
    if (watch->stopped)
        return;
    inquiries_follow(prepared->inquiries);
    wake_ms = earlier(wake_ms, earlier(warn_of_expiry(watch), publisher_tick(prepared->publisher)));

    enum { SANDBOX, FRONT, PUBLISHER, JOINER, GUARD, EGRESS, ASKS, INQUIRIES, LEASE };
    struct pollfd sources[] = {
        [SANDBOX] = {watch->sandbox->channel, POLLIN, 0},
        [FRONT] = {watch->caller->front, POLLIN, 0},
        [PUBLISHER] = {publisher_fd(prepared->publisher), POLLIN, 0},
        [JOINER] = {prepared->join_listener, POLLIN, 0},
        [GUARD] = {file_guard_fd(prepared->guard), POLLIN, 0},
        [EGRESS] = {egress_fd(prepared->egress), POLLIN, 0},
        [ASKS] = {asks_fd(watch->asks), POLLIN, 0},
        [INQUIRIES] = {inquiries_fd(prepared->inquiries), POLLIN, 0},
        [LEASE] = {lease_fd(watch->lease), POLLIN, 0},
    };
    if (poll(sources, COUNT(sources), clock_timeout_ms(wake_ms)) <= 0)
        return;
    if (sources[SANDBOX].revents)
        on_sandbox(watch);
    if (sources[FRONT].revents && !watch->sandbox->ended)
        on_front(watch);
    if (sources[PUBLISHER].revents)
        publisher_collect(prepared->publisher);
    if (sources[GUARD].revents)
        file_guard_serve(prepared->guard, &watch->out->denials);
    if (sources[EGRESS].revents)
        egress_serve(prepared->egress, &watch->out->denials);
    if (sources[ASKS].revents)
        asks_serve(watch->asks);
    if (sources[INQUIRIES].revents)
        inquiries_serve(prepared->inquiries, watch->asks);
    if (sources[JOINER].revents)
        join_serve(prepared->join_listener, watch->sandbox->network);
}

static void conclude(struct watch *watch)
{
    const struct sandbox_end *end = &watch->sandbox->end;
    struct supervised *out = watch->out;
    if (end->overdue && clock_steady_ms() >= watch->launched->timeout_at_ms)
        stop(watch, OUTCOME_TIMED_OUT, "the command ran past its --timeout");
    else if (end->overdue)
        stop(watch, OUTCOME_EXPIRED, "the token has expired");
    if (!watch->stopped)
        out->ending = ending_new(end->signaled ? OUTCOME_SIGNALED : OUTCOME_EXITED,
                                 cgroups_ran_out_of_memory(&watch->prepared->cgroups)
                                     ? "a process was killed for passing the token's --memory"
                                     : NULL);
    out->command = end;
    out->wall_ms = clock_steady_ms() - watch->launched->started_ms;
    out->may_publish = !watch->stopped || out->ending.outcome == OUTCOME_TIMED_OUT;
}

struct supervised run_supervise(const struct order *order, const struct caller *caller,
                                const struct verified *verified, const struct admitted *admitted,
                                const struct prepared *prepared, const struct launched *launched)
{
    struct supervised out = {0};
    struct lease *lease = admitted->lease;
    CLEANUP(asks_free) struct asks *asks = asks_new(lease, &order->ask, caller);
    struct watch watch = {
        .caller = caller,
        .claims = &verified->claims,
        .prepared = prepared,
        .launched = launched,
        .lease = lease,
        .sandbox = launched->sandbox,
        .asks = asks,
        .out = &out,
        .version = lease->version,
        .heard_ms = lease->heard_ms,
    };
    file_guard_attach(prepared->guard, watch.sandbox, asks);
    egress_attach(prepared->egress, watch.sandbox, file_guard_connections(prepared->guard));
    while (!watch.sandbox->ended)
        take_turn(&watch);
    conclude(&watch);
    egress_finish(prepared->egress, out.ending.outcome == OUTCOME_EXITED, &out.denials);
    return out;
}

void supervised_done(struct supervised *supervised)
{
    ending_done(&supervised->ending);
    denials_done(&supervised->denials);
}
