#include "executor/run/watch.h"

#include <poll.h>
#include <signal.h>

#include "base/alloc.h"
#include "base/channel.h"
#include "base/clock.h"
#include "executor/backends/cgroup.h"
#include "executor/egress/egress.h"
#include "executor/run/join.h"

/* The warning comes when a tenth of the token's life is left, and at most this early. */
#define EXPIRY_WARNING_S 300

struct watch {
    struct run *run;
    int64_t version;      /* of the grant that was last held against the plan */
    int64_t heard_ms;     /* as init last knew it */
    int64_t warned_for_s; /* the expiry that the user was told of */
    bool stopped;         /* by us, for `outcome` */
    enum outcome outcome;
    char *message;
};

static void stop(struct watch *watch, enum outcome outcome, const char *reason)
{
    if (watch->stopped)
        return;
    sandbox_kill(watch->run->sandbox);
    watch->stopped = true;
    watch->outcome = outcome;
    watch->message = xasprintf("stopped: %s", reason);
}

static void follow_lease(struct watch *watch)
{
    struct run *run = watch->run;
    struct error err;
    if (!run->lease.over && run->lease.version != watch->version)
        egress_follow(run);
    if (run->lease.over) {
        stop(watch, run->lease.outcome, run->lease.reason);
    } else if (run->lease.version != watch->version && run_follow_grant(run, &err) < 0) {
        stop(watch, OUTCOME_POLICY_CHANGED, err.message);
    } else if (run->lease.version != watch->version || run->lease.heard_ms != watch->heard_ms) {
        sandbox_extend(run->sandbox, run_term(run));
        watch->version = run->lease.version;
        watch->heard_ms = run->lease.heard_ms;
    }
}

/* Gives the time at which to call again. */
static int64_t warn_of_expiry(struct watch *watch)
{
    const struct run *run = watch->run;
    int64_t expires_s = run->lease.expires_s;
    if (watch->warned_for_s == expires_s)
        return INT64_MAX;
    int64_t ahead_ms = (expires_s - run->claims.issued_s) * 100;
    ahead_ms = ahead_ms < EXPIRY_WARNING_S * 1000L ? ahead_ms : EXPIRY_WARNING_S * 1000L;
    int64_t left_ms = expires_s * 1000 - clock_now_ms();
    if (left_ms > ahead_ms)
        return clock_steady_ms() + left_ms - ahead_ms;

    CLEANUP(buf_done) struct buf left = {0};
    duration_format(&left, (left_ms + 999) / 1000);
    run_notice(run,
               "warning: the token expires in %s, and this run with it\n"
               "  an ancestor or an admin can run: writ token renew %s",
               buf_text(&left), run->claims.id);
    watch->warned_for_s = expires_s;
    return INT64_MAX;
}

static void on_sandbox(struct run *run)
{
    switch (sandbox_next(run->sandbox)) {
    case SANDBOX_SUSPENDED:
        channel_offer(run->front, "suspended", NULL);
        break;
    case SANDBOX_FROZEN:
        run_notice(run, "the server does not answer; the command is frozen until it does");
        break;
    case SANDBOX_THAWED:
        run_notice(run, "the server is back; the command goes on");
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
    bool heard = channel_receive_now(watch->run->front, &message, &err) == 0;
    int64_t number = message_number(&message, "number");
    message_done(&message);
    channel_hurry(false);

    if (!heard)
        stop(watch, OUTCOME_ABANDONED, "`writ run` was killed");
    else if (number > 0 && number < NSIG)
        sandbox_signal(watch->run->sandbox, (int)number);
}

static int64_t earlier(int64_t one_ms, int64_t other_ms)
{
    return one_ms < other_ms ? one_ms : other_ms;
}

static void take_turn(struct watch *watch)
{
    struct run *run = watch->run;
    int64_t wake_ms = lease_keep(&run->lease);
    follow_lease(watch);
    if (watch->stopped)
        return;
    wake_ms = earlier(wake_ms, earlier(warn_of_expiry(watch), publisher_tick(run)));

    enum { SANDBOX, FRONT, PUBLISHER, JOINER, EGRESS, LEASE };
    struct pollfd sources[] = {
        [SANDBOX] = {run->sandbox->channel, POLLIN, 0},
        [FRONT] = {run->front, POLLIN, 0},
        [PUBLISHER] = {publisher_fd(&run->publisher), POLLIN, 0},
        [JOINER] = {run->join_listener, POLLIN, 0},
        [EGRESS] = {egress_fd(run), POLLIN, 0},
        [LEASE] = {lease_fd(&run->lease), POLLIN, 0},
    };
    if (poll(sources, COUNT(sources), clock_timeout_ms(wake_ms)) <= 0)
        return;
    if (sources[SANDBOX].revents)
        on_sandbox(run);
    if (sources[FRONT].revents && !run->sandbox->ended)
        on_front(watch);
    if (sources[PUBLISHER].revents)
        publisher_collect(run);
    if (sources[EGRESS].revents)
        egress_serve(run);
    if (sources[JOINER].revents)
        join_serve(run->join_listener, run->sandbox->network);
}

static void stop_overdue(struct watch *watch)
{
    const struct run *run = watch->run;
    int64_t timeout_ms = run->order.timeout_ms;
    if (timeout_ms > 0 && clock_steady_ms() >= run->started_ms + timeout_ms)
        stop(watch, OUTCOME_TIMED_OUT, "the command ran past its --timeout");
    else
        stop(watch, OUTCOME_EXPIRED, "the token has expired");
}

bool run_watch(struct run *run)
{
    struct watch watch = {run, .version = run->lease.version, .heard_ms = run->lease.heard_ms};
    while (!run->sandbox->ended)
        take_turn(&watch);

    const struct sandbox_end *end = &run->sandbox->end;
    if (end->overdue)
        stop_overdue(&watch);
    if (!watch.stopped && cgroups_ran_out_of_memory(&run->cgroups))
        watch.message = xstrdup("a process was killed for passing the token's --memory");
    if (!watch.stopped)
        watch.outcome = end->signaled ? OUTCOME_SIGNALED : OUTCOME_EXITED;
    report_command(run->report, end, clock_steady_ms() - run->started_ms);
    report_conclude(run->report, watch.outcome, watch.message);
    string_free(&watch.message);
    egress_finish(run, !watch.stopped && !end->signaled);
    return !watch.stopped || watch.outcome == OUTCOME_TIMED_OUT;
}
