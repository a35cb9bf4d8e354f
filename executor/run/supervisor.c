#include "executor/run/supervisor.h"
#include "executor/run/decided.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/channel.h"
#include "base/file.h"
#include "executor/run/admit.h"
#include "executor/run/gateway.h"
#include "executor/run/launch.h"
#include "executor/run/watch.h"

#define FRONT_FD 3

/* The audit log gets this many entries of each list in a report. */
#define AUDITED_ENTRIES 20

static void shorten(json_t *list)
{
    while (json_array_size(list) > AUDITED_ENTRIES)
        json_array_remove(list, json_array_size(list) - 1);
}

static json_t *describe_end(const struct run *run)
{
    json_t *summary = json_deep_copy(run->report);
    shorten(json_object_get(summary, "denials"));
    shorten(json_object_get(summary, "hosts"));
    shorten(json_object_get(json_object_get(summary, "publish"), "commits"));
    shorten(json_object_get(json_object_get(summary, "publish"), "paths"));
    json_t *body = json_pack("{s:o}", "report", summary);
    json_put(body, "decided", decided_in_report(run->report));
    return body;
}

/* A server that misses this closes the run by itself, as lost. */
static void tell_server(struct run *run)
{
    if (!run->lease.secret)
        return;
    CLEANUP(json_free) json_t *body = describe_end(run);
    struct error ignored;
    if (lease_call(&run->lease, "finish", body, NULL, &ignored) == 0)
        secret_free(&run->lease.secret);
}

/*
 * The same, but the front waits for the reply, so that this process ends while the server syncs.
 * A front inside a sandbox must never hold a connection to the server.
 */
static bool tell_server_and_leave(struct run *run)
{
    if (!run->lease.secret || run->outer || run->front < 0)
        return false;
    CLEANUP(json_free) json_t *body = describe_end(run);
    int reply = lease_post(&run->lease, "finish", body);
    return reply >= 0 &&
           channel_send_fds(run->front, "recording",
                            json_pack("{s:i}", "timeout_ms", lease_timeout_ms(&run->lease)), &reply,
                            1);
}

static void sweep(struct run *run)
{
    struct error err;
    if (run->guard && guard_sweep(run->guard, run_guard_listener(run), &err) < 0)
        run_notice(run, "warning: %s", err.message);
}

static void carry_out(struct run *run)
{
    struct error err;
    if (order_receive(run->front, &run->order, &err) < 0 || run_admit(run, &err) < 0) {
        report_failure(run->report, &err);
        tell_server(run);
        return;
    }
    bool may_publish = run_launch(run) && run_watch(run);
    fd_close(&run->join_listener);
    gateway_stop(run);

    /* Whoever stopped the run is waiting to hear that it is dead. */
    if (run->lease.over)
        tell_server(run);
    sweep(run);
    if (run->sandbox)
        publisher_finish(run, may_publish);
    bool told = tell_server_and_leave(run);
    /* Before the report, so that the caller's next command finds the worktree idle. */
    worktree_close(&run->worktree);
    if (!told)
        tell_server(run);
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

static void supervise(const struct run *outer)
{
    CLEANUP(run_done) struct run run = run_new(outer, FRONT_FD);
    carry_out(&run);

    const char *message = json_peek_text(run.report, "message");
    if (run.front >= 0)
        channel_send(run.front, "report", json_pack("{s:O}", "report", run.report));
    else if (message[0])
        run_notice(&run, "%s", message);
}

pid_t supervisor_spawn(int front, const struct run *outer, struct error *err)
{
    fflush(NULL);
    pid_t pid = fork();
    if (pid != 0)
        return pid < 0 ? error_errno(err, "cannot start a process") : pid;
    if (!stand_apart(front))
        _exit(1);
    supervise(outer);
    exit(0);
}
