#include "cli/swarm/swarm.h"

#include <signal.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "cli/kit/output.h"
#include "cli/swarm/handover.h"
#include "cli/swarm/resume.h"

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

struct swarm swarm_open(struct repo_context *repository, const struct swarm_plan *plan,
                        struct saved_state *saved, FILE *stream)
{
    sigset_t signals = awaited_signals();
    sigprocmask(SIG_BLOCK, &signals, NULL);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);

    struct worker *workers = xcalloc(plan->count, sizeof(*workers));
    for (size_t i = 0; i < plan->count; i++)
        workers[i] = (struct worker){&plan->tasks[i], .branches = json_object()};
    return (struct swarm){repository,  plan,
                          saved,       workers,
                          plan->count, .progress = progress_open(stream, workers, plan->count)};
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
            worker_cancel(worker, VERDICT_RUN_FAILED, NULL);
        if (worker->state == WORKER_RUNNING &&
            (insistent ||
             !worker_revoke(worker, &swarm->repository->session, "the swarm was interrupted")))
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

/* A failure costs a later --resume some work, and is no reason to stop now. */
static void save(struct swarm *swarm)
{
    struct error err;
    if (resume_note(swarm, &err) < 0)
        output_failure(&err, false);
}

static void note(struct swarm *swarm, struct worker *worker)
{
    if (worker->state == WORKER_ENDED && worker->task->yields_paths)
        worker_revoke(worker, &swarm->repository->session, "the next worker owns its paths");
    progress_note(&swarm->progress, worker);
}

/* A check or another try follows at once, in the same job. Gives the number that still run. */
static size_t reap_workers(struct swarm *swarm)
{
    size_t running = 0;
    for (struct worker *worker = swarm->workers; worker < swarm->workers + swarm->count; worker++) {
        if (worker->state == WORKER_RUNNING && worker_reap(worker)) {
            if (worker->litter.count > 0 || json_object_size(worker->branches) > 0)
                save(swarm);
            if (worker->state == WORKER_QUEUED && swarm->interruption)
                worker_cancel(worker, VERDICT_RUN_FAILED, NULL);
            else if (worker->state == WORKER_QUEUED)
                worker_start(worker, &swarm->repository->session);
            note(swarm, worker);
        }
        running += worker->state == WORKER_RUNNING;
    }
    return running;
}

/* One that has failed, else one that has not ended, else NULL. */
static const struct worker *find_awaited(const struct swarm *swarm, const struct task *task)
{
    const struct worker *awaited = NULL;
    for (size_t i = 0; i < task->need_count; i++) {
        const struct worker *need = &swarm->workers[task->needs[i]];
        if (need->state != WORKER_ENDED)
            awaited = need;
        else if (!worker_succeeded(need))
            return need;
    }
    return awaited;
}

static void start(struct swarm *swarm, struct worker *worker)
{
    struct error err;
    struct session *session = &swarm->repository->session;
    if (worker->task->need_count > 0)
        progress_clear(&swarm->progress);
    if (!worker->token &&
        (worker_mint(worker, session, json_deep_copy(worker->task->request), &err) < 0 ||
         resume_note(swarm, &err) < 0))
        worker_cancel(worker, VERDICT_RUN_FAILED, err.message);
    else if (handover_make(swarm, worker, &err) < 0)
        worker_cancel(worker, err.code == ERR_CONFLICT ? VERDICT_CONFLICT : VERDICT_RUN_FAILED,
                      err.message);
    else
        worker_start(worker, session);
}

static size_t start_workers(struct swarm *swarm, size_t running)
{
    for (size_t i = 0; i < swarm->count && running < (size_t)swarm->plan->jobs; i++) {
        struct worker *worker = &swarm->workers[swarm->plan->order[i]];
        if (worker->state != WORKER_QUEUED)
            continue;
        const struct worker *awaited = find_awaited(swarm, worker->task);
        if (awaited && awaited->state != WORKER_ENDED)
            continue;
        if (awaited) {
            CLEANUP(string_free)
            char *why = xasprintf("it needs %s, which has not succeeded", awaited->task->actor);
            worker_cancel(worker, VERDICT_SKIPPED, why);
        } else {
            start(swarm, worker);
        }
        note(swarm, worker);
        running += worker->state == WORKER_RUNNING;
    }
    return running;
}

static void hold_queued(struct swarm *swarm)
{
    for (size_t i = 0; i < swarm->count; i++)
        if (swarm->workers[i].state == WORKER_QUEUED)
            worker_hold(&swarm->workers[i], &swarm->repository->session);
}

static void revoke_all(struct swarm *swarm)
{
    for (size_t i = 0; i < swarm->count; i++)
        worker_revoke(&swarm->workers[i], &swarm->repository->session, "the swarm has ended");
}

void swarm_run(struct swarm *swarm)
{
    int64_t hold_at_ms = clock_steady_ms() + HOLD_INTERVAL_MS;
    await_event(swarm, 0);
    while (start_workers(swarm, reap_workers(swarm)) > 0) {
        if (clock_timeout_ms(hold_at_ms) == 0) {
            hold_queued(swarm);
            hold_at_ms = clock_steady_ms() + HOLD_INTERVAL_MS;
        }
        progress_draw(&swarm->progress);
        await_event(swarm, swarm->progress.live ? FRAME_MS : clock_timeout_ms(hold_at_ms));
    }
    progress_clear(&swarm->progress);
    revoke_all(swarm);
    save(swarm);
}

bool swarm_release_signals(struct swarm *swarm)
{
    sigset_t signals = awaited_signals();
    sigdelset(&signals, SIGCHLD);
    int pending = sigtimedwait(&signals, NULL, &(struct timespec){0});
    if (pending > 0)
        swarm->interruption = pending;
    signals = awaited_signals();
    return !swarm->interruption && sigprocmask(SIG_UNBLOCK, &signals, NULL) == 0;
}

void swarm_done(struct swarm *swarm)
{
    revoke_all(swarm);
    for (size_t i = 0; i < swarm->count; i++)
        worker_done(&swarm->workers[i]);
    free(swarm->workers);
}
