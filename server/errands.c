#include "server/errands.h"

#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "server/mailbox.h"

#define IDLE_MS 3600000

struct errands {
    struct mailbox mailbox;
    pthread_t thread;
};

static void *work(void *context)
{
    struct errands *errands = context;
    struct mail mail;
    while (mailbox_take(&errands->mailbox, clock_steady_ms() + IDLE_MS, &mail)) {
        for (size_t i = 0; i < mail.count; i++) {
            struct job *job = mail.items[i];
            job->failed = job->run(job, &job->err) < 0;
            job->done(job);
        }
        mail_done(&mail);
    }
    return NULL;
}

int errands_start(struct errands **out, struct error *err)
{
    struct errands *errands = xcalloc(1, sizeof(*errands));
    mailbox_init(&errands->mailbox);
    int failure = pthread_create(&errands->thread, NULL, work, errands);
    if (failure == 0) {
        *out = errands;
        return 0;
    }
    mailbox_done(&errands->mailbox);
    free(errands);
    errno = failure;
    return error_errno(err, "cannot start a thread");
}

void errands_submit(struct errands *errands, struct job *job)
{
    mailbox_post(&errands->mailbox, job);
}

void errands_free(struct errands **errands)
{
    struct errands *freeing = TAKE(*errands);
    if (!freeing)
        return;
    mailbox_close(&freeing->mailbox);
    pthread_join(freeing->thread, NULL);
    mailbox_done(&freeing->mailbox);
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
