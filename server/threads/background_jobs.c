#include "server/threads/background_jobs.h"

#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "server/threads/backlog.h"

#define IDLE_MS 3600000

struct job_thread {
    struct mailbox mailbox;
    pthread_t thread;
};

struct background_jobs {
    struct job_thread lanes[LANES];
    size_t started;
};

static void *work(void *context)
{
    struct job_thread *lane = context;
    struct backlog backlog = {0};
    for (;;) {
        struct mail mail;
        bool is_idle = backlog_is_empty(&backlog);
        if (!mailbox_take(&lane->mailbox, is_idle ? clock_steady_ms() + IDLE_MS : 0, &mail) &&
            is_idle)
            return NULL;
        backlog_add(&backlog, &mail);
        struct mail next = backlog_next(&backlog, 1);
        if (next.count == 0)
            continue;
        struct job *job = next.items[0];
        backlog_drop(&backlog, 1);
        job->failed = job->run(job, &job->err) < 0;
        job->done(job);
    }
}

int background_jobs_start(struct background_jobs **out, struct error *err)
{
    CLEANUP(background_jobs_free) struct background_jobs *jobs = xcalloc(1, sizeof(*jobs));
    for (; jobs->started < LANES; jobs->started++) {
        struct job_thread *lane = &jobs->lanes[jobs->started];
        mailbox_init(&lane->mailbox);
        errno = pthread_create(&lane->thread, NULL, work, lane);
        if (errno)
            return error_errno(err, "cannot start a thread");
    }
    *out = TAKE(jobs);
    return 0;
}

void background_jobs_submit(struct background_jobs *jobs, enum background_lane lane,
                            struct job *job)
{
    mailbox_post(&jobs->lanes[lane].mailbox, job);
}

void background_jobs_free(struct background_jobs **jobs)
{
    while (*jobs && (*jobs)->started > 0) {
        struct job_thread *lane = &(*jobs)->lanes[--(*jobs)->started];
        mailbox_close(&lane->mailbox);
        pthread_join(lane->thread, NULL);
        mailbox_done(&lane->mailbox);
    }
    free(TAKE(*jobs));
}

/* A piece of a job that another thread does, while the job's own waits. */
struct delegated_step {
    int (*run)(void *context, struct error *err);
    void *context;
    struct store *reader; /* or NULL, for the writer's thread */
    struct job job;
    sem_t over;
};

static int run_visit(struct job *job, struct error *err)
{
    struct delegated_step *visit = job->context;
    return visit->reader ? store_read(visit->reader, visit->run, visit->context, err)
                         : visit->run(visit->context, err);
}

static void end_visit(struct job *job)
{
    sem_post(&((struct delegated_step *)job->context)->over);
}

static struct job *begin_visit(struct delegated_step *visit)
{
    visit->job = (struct job){.run = run_visit, .done = end_visit, .context = visit};
    sem_init(&visit->over, 0, 0);
    return &visit->job;
}

static int await_visit(struct delegated_step *visit, struct error *err)
{
    while (sem_wait(&visit->over) < 0)
        continue;
    sem_destroy(&visit->over);
    if (visit->job.failed)
        *err = visit->job.err;
    return visit->job.failed ? -1 : 0;
}

int background_job_write(struct writer *writer, int (*run)(void *context, struct error *err),
                         void *context, struct error *err)
{
    struct delegated_step visit = {.run = run, .context = context};
    writer_submit(writer, begin_visit(&visit));
    return await_visit(&visit, err);
}

int background_job_read(struct background_jobs *jobs, struct store *reader,
                        int (*run)(void *context, struct error *err), void *context,
                        struct error *err)
{
    struct delegated_step visit = {run, context, .reader = reader};
    background_jobs_submit(jobs, LANE_READER, begin_visit(&visit));
    return await_visit(&visit, err);
}
