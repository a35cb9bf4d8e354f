#include "executor/run/supervisor.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/channel.h"
#include "base/file.h"
#include "executor/run/advice.h"
#include "executor/run/report.h"

#define FRONT_FD 3

static void detach(const struct stage_results *results, struct caller *caller)
{
    channel_hurry(true);
    report_to_caller(results, caller);
    caller_leave(caller);
    channel_hurry(false);
}

static void carry_out(const struct outer_run *outer)
{
    CLEANUP(caller_leave) struct caller caller = {FRONT_FD};
    CLEANUP(order_done) struct order order = ORDER_INIT;
    CLEANUP(verified_done) struct verified verified = {0};
    CLEANUP(admitted_done) struct admitted admitted = {0};
    CLEANUP(prepared_done) struct prepared prepared = PREPARED_INIT;
    CLEANUP(launched_done) struct launched launched = {0};
    CLEANUP(supervised_done) struct supervised supervised = {0};
    CLEANUP(published_done) struct published published = {0};
    const struct stage_results results = {&verified, &admitted,   &prepared,
                                          &launched, &supervised, &published};

    struct error err;
    if (order_receive(caller.front, &order, &err) < 0 ||
        run_verify(&order, outer, &verified, &err) < 0 ||
        run_admit(&order, outer, &caller, &verified, &admitted, &err) < 0 ||
        run_manifest(&order, &caller, &verified, &admitted, supervisor_spawn, &prepared, &err) < 0)
        launched.ending = ending_of_failure(&err);
    else
        launched = run_launch(&order, &caller, &verified, &admitted, &prepared);
    spare_free(&admitted.spare);
    early_socket_done(&admitted.socket);

    const struct advice advice = {&order, &caller, &prepared, outer != NULL};
    if (launched.sandbox)
        advice_on_start(&advice);
    else if (launched.ending.outcome == OUTCOME_NOT_FOUND)
        advice_on_not_found(&advice, &launched.ending);
    if (launched.sandbox && order.detach)
        detach(&results, &caller);
    if (launched.sandbox)
        supervised = run_supervise(&order, &caller, &verified, &admitted, &prepared, &launched);
    prepared_close_doors(&prepared);

    /* Whoever stopped the run is waiting to hear that it is dead. */
    if (admitted.lease && admitted.lease->over)
        report_to_server(&results);
    if (supervised.command && supervised.may_publish)
        advice_on_end(&advice, supervised.command->status);
    published = run_publish(&order, &caller, &admitted, &prepared, &supervised);

    bool told = !outer && report_to_server_by_front(&results, &caller);
    prepared_leave_worktree(&prepared);
    if (!told)
        report_to_server(&results);
    report_to_caller(&results, &caller);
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
    carry_out(outer);
    exit(0);
}
