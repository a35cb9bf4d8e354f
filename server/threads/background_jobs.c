#include "server/threads/background_jobs.h"

#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "server/threads/mailbox.h"

#define IDLE_MS 3600000

struct lane {
    struct mailbox mailbox;
    pthread_t thread;
};

struct background_jobs {
    struct lane lanes[LANES];
    size_t started;
};

static void *work(void *context)
{
    struct lane *lane = context;
    struct mail mail;
    while (mailbox_take(&lane->mailbox, clock_steady_ms() + IDLE_MS, &mail)) {
        for (size_t i = 0; i < mail.count; i++) {
            struct job *job = mail.items[i];
            job->failed = job->run(job, &job->err) < 0;
            job->done(job);
        }
        mail_done(&mail);
    }
    return NULL;
}

int background_jobs_start(struct background_jobs **out, struct error *err)
{
    CLEANUP(background_jobs_free) struct background_jobs *errands = xcalloc(1, sizeof(*errands));
    for (; errands->started < LANES; errands->started++) {
        struct lane *lane = &errands->lanes[errands->started];
        mailbox_init(&lane->mailbox);
        errno = pthread_create(&lane->thread, NULL, work, lane);
        if (errno)
            return error_errno(err, "cannot start a thread");
    }
    *out = TAKE(errands);
    return 0;
}

void background_jobs_submit(struct background_jobs *errands, enum errand_lane lane, struct job *job)
{
    mailbox_post(&errands->lanes[lane].mailbox, job);
}

void background_jobs_free(struct background_jobs **errands)
{
    struct background_jobs *freeing = TAKE(*errands);
    while (freeing && freeing->started > 0) {
        struct lane *lane = &freeing->lanes[--freeing->started];
        mailbox_close(&lane->mailbox);
        pthread_join(lane->thread, NULL);
        mailbox_done(&lane->mailbox);
    }
    free(freeing);
}

struct visit {
    int (*run)(void *context, struct error *err);
    void *context;
    bool idle;
    sem_t over;
};

static int run_visit(struct job *job, struct error *err)
{
    struct visit *visit = job->context;
    return visit->idle ? 0 : visit->run(visit->context, err);
}

static void end_visit(struct job *job)
{
    struct visit *visit = job->context;
    if (visit->idle)
        job->failed = visit->run(visit->context, &job->err) < 0;
    sem_post(&visit->over);
}

static int pay_visit(struct writer *writer, struct visit *visit, struct error *err)
{
    struct job job = {.run = run_visit, .done = end_visit, .context = visit};
    sem_init(&visit->over, 0, 0);
    writer_submit(writer, &job);
    while (sem_wait(&visit->over) < 0)
        continue;
    sem_destroy(&visit->over);
    if (job.failed)
        *err = job.err;
    return job.failed ? -1 : 0;
}

int errand_visit(struct writer *writer, int (*run)(void *context, struct error *err), void *context,
                 struct error *err)
{
    return pay_visit(writer, &(struct visit){.run = run, .context = context}, err);
}

int errand_visit_idle(struct writer *writer, int (*run)(void *context, struct error *err),
                      void *context, struct error *err)
{
    return pay_visit(writer, &(struct visit){run, context, .idle = true}, err);
}
