#include "executor/run/supervise.h"

#include <poll.h>
#include <signal.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/system/channel.h"
#include "executor/backends/cgroup.h"
#include "executor/lease/asks.h"
#include "executor/protocol/join.h"

/* The warning comes when a tenth of the token's life is left, and at most this early. */
#define EXPIRY_WARNING_MS 300000

/* In a session, a command can stop the process that keeps its term. */
#define TERM_PATIENCE_MS 1000

struct supervision {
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

static void stop(struct supervision *watch, enum outcome outcome, const char *reason)
{
    if (watch->stopped)
        return;
    sandbox_kill(watch->sandbox);
    watch->stopped = true;
    watch->out->ending = ending_of_stop(outcome, reason);
}

static void follow_lease(struct supervision *watch)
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
static int64_t warn_of_expiry(struct supervision *watch)
{
    int64_t expires_s = watch->lease->expires_s;
    if (watch->warned_for_s == expires_s || watch->prepared->session_server)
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

static void on_sandbox(const struct supervision *watch)
{
    const struct caller *caller = watch->caller;
    switch (sandbox_next(watch->sandbox)) {
    case SANDBOX_SUSPENDED:
        /* No shell is there to bring it back. */
        if (watch->launched->detached)
            sandbox_signal(watch->sandbox, SIGCONT);
        else
            channel_offer(caller->front, "suspended", NULL);
        break;
    case SANDBOX_FROZEN:
        caller_notice(caller, "the server does not answer; the command is frozen until it does");
        break;
    case SANDBOX_THAWED:
        caller_notice(caller, "the server is back; the command goes on");
        break;
    case SANDBOX_STARTED:
    case SANDBOX_ENDED:
        break;
    }
}

/* Nothing in it can then pass a signal on. */
static bool is_frozen_session(const struct supervision *watch)
{
    return watch->prepared->session_client &&
           clock_steady_ms() >= launched_term(watch->launched, watch->lease).freeze_ms;
}

static void on_front(struct supervision *watch)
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
    else if (is_frozen_session(watch) &&
             (number == SIGINT || number == SIGTERM || number == SIGHUP))
        stop(watch, OUTCOME_ABANDONED, "interrupted while the server did not answer");
    else if (number > 0 && number < NSIG)
        sandbox_signal(watch->sandbox, (int)number);
}

static int64_t earlier(int64_t one_ms, int64_t other_ms)
{
    return one_ms < other_ms ? one_ms : other_ms;
}

static void stop_as_overdue(struct supervision *watch)
{
    if (clock_steady_ms() >= watch->launched->timeout_at_ms)
        stop(watch, OUTCOME_TIMED_OUT, "the command ran past its --timeout");
    else
        stop(watch, OUTCOME_EXPIRED, "the token has expired");
}

/* Gives the time at which to call again. */
static int64_t tend_session(struct supervision *watch)
{
    struct session_server *server = watch->prepared->session_server;
    int64_t wake_ms = session_server_tick(server, &watch->out->denials);
    const struct ending *wish = session_server_wish(server);
    if (wish)
        stop(watch, wish->outcome, wish->message);
    if (!watch->prepared->session_client)
        return wake_ms;
    int64_t overdue_ms = launched_term(watch->launched, watch->lease).end_ms + TERM_PATIENCE_MS;
    if (clock_steady_ms() >= overdue_ms)
        stop_as_overdue(watch);
    return overdue_ms;
}

static void take_turn(struct supervision *watch)
{
    const struct prepared *prepared = watch->prepared;
    int64_t wake_ms = lease_keep(watch->lease);
    asks_show_held(watch->asks);
    follow_lease(watch);
    wake_ms = earlier(wake_ms, file_guard_tick(prepared->guard));
    if (file_guard_has_failed(prepared->guard))
        stop(watch, OUTCOME_ABANDONED, "the file guard has ended, or does not answer");
    if (!watch->stopped)
        wake_ms = earlier(wake_ms, tend_session(watch));
    if (watch->stopped)
        return;
    inquiries_follow(prepared->inquiries);
    wake_ms = earlier(wake_ms, warn_of_expiry(watch));
    if (!session_server_is_busy(prepared->session_server))
        wake_ms = earlier(wake_ms, publisher_tick(prepared->publisher));

    enum {
        SANDBOX,
        FRONT,
        PUBLISHER,
        JOINER,
        GUARD,
        EGRESS,
        ASKS,
        INQUIRIES,
        COMMANDS,
        SESSION,
        ATTACHED,
        LEASE
    };
    struct pollfd sources[] = {
        [SANDBOX] = {watch->sandbox->channel, POLLIN, 0},
        [FRONT] = {watch->caller->front, POLLIN, 0},
        [PUBLISHER] = {publisher_fd(prepared->publisher), POLLIN, 0},
        [JOINER] = {prepared->join_listener, POLLIN, 0},
        [GUARD] = {file_guard_fd(prepared->guard), POLLIN, 0},
        [EGRESS] = {egress_fd(prepared->egress), POLLIN, 0},
        [ASKS] = {asks_fd(watch->asks), POLLIN, 0},
        [INQUIRIES] = {inquiries_fd(prepared->inquiries), POLLIN, 0},
        [COMMANDS] = {session_server_fd(prepared->session_server), POLLIN, 0},
        [SESSION] = {session_client_fd(prepared->session_client), POLLIN, 0},
        [ATTACHED] = {detached_fd(watch->launched->detached), POLLIN, 0},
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
        inquiries_serve(prepared->inquiries, watch->asks, &watch->out->denials);
    if (sources[COMMANDS].revents)
        session_server_serve(prepared->session_server);
    if (sources[SESSION].revents)
        session_client_serve(prepared->session_client);
    if (sources[ATTACHED].revents)
        detached_serve(watch->launched->detached);
    if (sources[JOINER].revents)
        join_serve(prepared->join_listener,
                   egress_network_to_share(prepared->egress, watch->sandbox));
}

/* Without word of its end, the command is dead only once its session is. */
static void stop_with_session(struct supervision *watch, struct session_client *session)
{
    session_client_abort(session);
    struct ending over = session->over;
    CLEANUP(string_free)
    char *reason =
        xconcat("its session has ended: ", over.message ? over.message : "it does not answer");
    stop(watch,
         !over.message                                    ? OUTCOME_ABANDONED
         : outcome_status(over.outcome, 0) == RUN_STOPPED ? over.outcome
                                                          : OUTCOME_KILLED,
         reason);
}

static void conclude(struct supervision *watch)
{
    const struct sandbox_end *end = &watch->sandbox->end;
    struct supervised *out = watch->out;
    if (end->overdue)
        stop_as_overdue(watch);
    if (end->unheard && watch->prepared->session_client)
        stop_with_session(watch, watch->prepared->session_client);
    if (!watch->stopped)
        out->ending = ending_new(
            end->signaled ? OUTCOME_SIGNALED : OUTCOME_EXITED,
            cgroups_count_memory_kills(&watch->prepared->cgroups) > 0 ? CGROUP_MEMORY_KILL : NULL);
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
    struct supervision watch = {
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
    detached_drain(launched->detached);
    conclude(&watch);
    session_server_close(prepared->session_server, &out.ending);
    egress_finish(prepared->egress, out.ending.outcome == OUTCOME_EXITED, &out.denials);
    return out;
}

void run_linger(const struct admitted *admitted, const struct prepared *prepared,
                const struct launched *launched)
{
    struct lease *lease = admitted->lease;
    struct sandbox *sandbox = launched->sandbox;
    const struct launched untimed = {.timeout_at_ms = INT64_MAX};
    struct sandbox_end commands = sandbox->end;
    while (sandbox->end.left_processes) {
        int64_t wake_ms = lease_keep(lease);
        sandbox_extend(sandbox, launched_term(&untimed, lease));
        struct pollfd sources[] = {{sandbox->channel, POLLIN, 0}, {lease_fd(lease), POLLIN, 0}};
        struct error lost;
        if (lease->over || (lease->grant != lease->first_grant &&
                            prepared_follow_grant(prepared, lease, &lost) < 0))
            sandbox_kill(sandbox);
        else if (poll(sources, COUNT(sources), clock_timeout_ms(wake_ms)) > 0 && sources[0].revents)
            sandbox_next(sandbox);
    }
    if (sandbox->end.unheard)
        session_client_abort(prepared->session_client);
    else
        commands.usage = sandbox->end.usage;
    commands.left_processes = false;
    sandbox->end = commands;
}

void supervised_done(struct supervised *supervised)
{
    ending_done(&supervised->ending);
    denials_done(&supervised->denials);
}
