#include "executor/run/supervisor.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/system/channel.h"
#include "executor/run/advice.h"
#include "executor/run/report.h"
#include "executor/run/session.h"

#define FRONT_FD 3

static void detach(const struct stage_results *results, struct caller *caller)
{
    channel_hurry(true);
    report_to_caller(results, caller);
    caller_leave(caller);
    channel_hurry(false);
}

static int prepare(const struct order *order, const struct outer_run *outer, struct caller *caller,
                   const struct verified *verified, const struct admitted *admitted,
                   struct prepared *out, struct error *err)
{
    if (run_manifest(order, caller, verified, admitted, supervisor_spawn, out, err) < 0)
        return -1;
    return order->session ? run_session_open(order, outer, verified, admitted, out, err) : 0;
}

static void finish(const struct stage_results *results, const struct outer_run *outer,
                   const struct caller *caller, struct prepared *prepared)
{
    int reply = outer ? -1 : report_post(results, caller);
    prepared_leave_worktree(prepared);
    if (reply < 0)
        report_to_server(results);
    else
        report_await_reply(results, caller, reply);
    report_to_caller(results, caller);
}

/* A session's command has left processes, so its run goes on without the caller. */
static void linger(const struct stage_results *results, struct caller *caller,
                   struct prepared *prepared, struct denials *denials)
{
    session_client_linger(prepared->session_client);
    prepared_settle_worktree(prepared);
    report_to_caller(results, caller);
    caller_leave(caller);
    run_linger(results->admitted, prepared, results->launched);
    prepared_finish_lingering(prepared, results->admitted->lease, caller, denials);
    prepared_leave_worktree(prepared);
    report_to_server(results);
}

static void carry_out(struct message *request, const struct outer_run *outer)
{
    CLEANUP(caller_leave) struct caller caller = {FRONT_FD};
    CLEANUP(order_done) struct order order = ORDER_INIT;
    CLEANUP(verified_done) struct verified verified = {0};
    CLEANUP(admitted_done) struct admitted admitted = {0};
    CLEANUP(prepared_done) struct prepared prepared = PREPARED_INIT;
    CLEANUP(launched_done) struct launched launched = {0};
    CLEANUP(supervised_done) struct supervised supervised = {0};
    CLEANUP(published_done) struct published published = {0};
    const struct stage_results results = {&order,    &verified,   &admitted, &prepared,
                                          &launched, &supervised, &published};

    struct entrant entrant = {&order,           outer,    &caller, &verified, &admitted,
                              supervisor_spawn, &prepared};
    const struct head_start in_session = run_session_head_start(&entrant);

    struct error err;
    if (order_read(request, &order, &err) < 0 || run_verify(&order, outer, &verified, &err) < 0 ||
        run_session_recall(&order, outer, &verified, &err) < 0 ||
        run_admit(&order, outer, &caller, &verified, &in_session, &admitted, &err) < 0 ||
        (order_enters_session(&order)
             ? run_session_enter(&entrant, &err)
             : prepare(&order, outer, &caller, &verified, &admitted, &prepared, &err)) < 0)
        launched.ending = ending_of_failure(&err);
    else
        launched = run_launch(&order, &caller, &verified, &admitted, &prepared);
    spare_sandbox_free(&admitted.spare);
    early_socket_done(&admitted.socket);
    provision_tidy(prepared.provision);

    const struct advice advice = {&order, &caller, &prepared, outer != NULL};
    bool has_command = !order.opened_by;
    if (launched.sandbox && has_command)
        advice_on_start(&advice);
    else if (launched.ending.outcome == OUTCOME_NOT_FOUND && has_command)
        advice_on_not_found(&advice, &launched.ending);
    if (launched.sandbox && (order.detach || !has_command))
        detach(&results, &caller);
    if (launched.sandbox) {
        session_server_attach(prepared.session_server, launched.sandbox, &caller);
        supervised = run_supervise(&order, &caller, &verified, &admitted, &prepared, &launched);
    }
    prepared_close_doors(&prepared);
    run_session_remember(&order, &caller, &prepared, &launched);

    /* Whoever stopped the run is waiting to hear that it is dead. */
    bool lingers = supervised.command && supervised.command->left_processes;
    if (admitted.lease && admitted.lease->over && !lingers)
        report_to_server(&results);
    if (lingers)
        prepared_begin_lingering(&prepared, admitted.lease, &caller);
    if (supervised.command && supervised.may_publish && has_command)
        advice_on_end(&advice, supervised.command->status);
    published = run_publish(&order, &caller, &admitted, &prepared, &supervised);
    if (publication_leaves_work(&published.publication))
        session_client_skip(prepared.session_client);
    if (lingers)
        linger(&results, &caller, &prepared, &published.denials);
    else
        finish(&results, outer, &caller, &prepared);
}

static void serve(const struct outer_run *outer)
{
    struct error err;
    CLEANUP(message_done) struct message request = {0};
    if (channel_receive(FRONT_FD, &request, &err) < 0)
        channel_send_error(FRONT_FD, &err);
    else if (message_is(&request, "log") && outer)
        run_log_serve(FRONT_FD, request.body, outer);
    else
        carry_out(&request, outer);
}

/* Leaves the caller's session, streams and descriptors behind, and keeps `front` at FRONT_FD. */
static bool stand_apart(int front)
{
    sigset_t none;
    sigemptyset(&none);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    if (setsid() < 0 || sigprocmask(SIG_SETMASK, &none, NULL) < 0 ||
        (front != FRONT_FD && dup3(front, FRONT_FD, O_CLOEXEC) < 0))
        return false;
    closefrom(FRONT_FD + 1);
    CLEANUP(fd_close) int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    return dup2(null, STDIN_FILENO) >= 0 && dup2(null, STDOUT_FILENO) >= 0 &&
           dup2(null, STDERR_FILENO) >= 0;
}

pid_t supervisor_spawn(int front, const struct outer_run *outer, struct error *err)
{
    fflush(NULL);
    pid_t pid = fork();
    if (pid != 0)
        return pid < 0 ? error_errno(err, "cannot start a process") : pid;
    if (!stand_apart(front))
        _exit(1);
    serve(outer);
    exit(0);
}
