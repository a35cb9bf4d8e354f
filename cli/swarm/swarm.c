#include "cli/swarm/swarm.h"

#include <signal.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"

#define FRAME_MS 200
#define HOLD_INTERVAL_MS (WORKER_HOLD_S * 1000 / 5)

static sigset_t awaited_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGQUIT);
    sigaddset(&signals, SIGTERM);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* not nohup */
        sigaddset(&signals, SIGHUP);
    return signals;
}

struct swarm swarm_open(struct session *session, const struct swarm_plan *plan, FILE *stream)
{
    sigset_t signals = awaited_signals();
    sigprocmask(SIG_BLOCK, &signals, NULL);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);

    struct worker *workers = xcalloc(plan->count, sizeof(*workers));
    for (size_t i = 0; i < plan->count; i++)
        workers[i].task = &plan->tasks[i];
    return (struct swarm){.session = session,
                          .workers = workers,
                          .count = plan->count,
                          .jobs = (size_t)plan->jobs,
                          .progress = progress_open(stream, workers, plan->count)};
}

void swarm_prepare(struct swarm *swarm, json_t *problems)
{
    for (size_t i = 0; i < swarm->count; i++)
        worker_prepare(&swarm->workers[i], swarm->session, problems);
}

/* The first signal revokes; a second one, or a server that is gone, kills the executors. */
static void interrupt(struct swarm *swarm, int signal_number)
{
    bool insistent = swarm->interruption != 0;
    swarm->interruption = signal_number;
    progress_clear(&swarm->progress);
    for (size_t i = 0; i < swarm->count; i++) {
        struct worker *worker = &swarm->workers[i];
        if (worker->state == WORKER_QUEUED)
            worker_cancel(worker);
        if (worker->state == WORKER_RUNNING &&
            (insistent || !worker_revoke(worker, swarm->session, "the swarm was interrupted")))
            kill(worker->pid, SIGKILL);
    }
}

static void await_event(struct swarm *swarm, long timeout_ms)
{
    sigset_t signals = awaited_signals();
    struct timespec timeout = {timeout_ms / 1000, timeout_ms % 1000 * 1000000};
    int signal_number = sigtimedwait(&signals, NULL, &timeout);
    if (signal_number > 0 && signal_number != SIGCHLD)
        interrupt(swarm, signal_number);
}

/* Gives the number that still run. */
static size_t reap_workers(struct swarm *swarm)
{
    size_t running = 0;
    for (size_t i = 0; i < swarm->count; i++) {
        struct worker *worker = &swarm->workers[i];
        if (worker->state == WORKER_RUNNING && worker_reap(worker))
            progress_note(&swarm->progress, worker);
        running += worker->state == WORKER_RUNNING;
    }
    return running;
}

static size_t start_workers(struct swarm *swarm, size_t running, const char *log_directory)
{
    for (size_t i = 0; i < swarm->count && running < swarm->jobs; i++) {
        struct worker *worker = &swarm->workers[i];
        if (worker->state != WORKER_QUEUED)
            continue;
        worker_start(worker, swarm->session, log_directory);
        progress_note(&swarm->progress, worker);
        running += worker->state == WORKER_RUNNING;
    }
    return running;
}

static void hold_queued(struct swarm *swarm)
{
    for (size_t i = 0; i < swarm->count; i++)
        if (swarm->workers[i].state == WORKER_QUEUED)
            worker_hold(&swarm->workers[i], swarm->session);
}

void swarm_run(struct swarm *swarm, const char *log_directory)
{
    int64_t hold_at_ms = clock_steady_ms() + HOLD_INTERVAL_MS;
    await_event(swarm, 0);
    while (start_workers(swarm, reap_workers(swarm), log_directory) > 0) {
        if (clock_timeout_ms(hold_at_ms) == 0) {
            hold_queued(swarm);
            hold_at_ms = clock_steady_ms() + HOLD_INTERVAL_MS;
        }
        progress_draw(&swarm->progress);
        await_event(swarm, swarm->progress.live ? FRAME_MS : clock_timeout_ms(hold_at_ms));
    }
    progress_clear(&swarm->progress);
}

void swarm_done(struct swarm *swarm)
{
    for (size_t i = 0; i < swarm->count; i++) {
        worker_revoke(&swarm->workers[i], swarm->session, "the swarm has ended");
        worker_done(&swarm->workers[i]);
    }
    free(swarm->workers);
}
