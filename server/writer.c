#include "server/writer.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "server/log.h"
#include "server/mailbox.h"

#define BATCH_MAX_JOBS 256

struct writer {
    struct store *store;
    struct state *state;
    struct writer_chore chore;
    struct mailbox mailbox;
    pthread_t thread;
    bool started;
    struct log_topic failures;
};

/* A job's own failure is kept in the job. This fails only if the transaction is lost. */
static int run_job(struct store *store, struct job *job, struct error *err)
{
    if (store_step_begin(store, err) < 0)
        return -1;
    job->failed = job->run(job, &job->err) < 0;
    if (store_step_end(store, !job->failed && !job->rehearsal, err) < 0)
        return -1;
    return job->failed && job->refused ? job->refused(job, err) : 0;
}

static int run_and_commit(struct store *store, void *const *jobs, size_t count, struct error *err)
{
    if (store_begin(store, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++)
        if (run_job(store, jobs[i], err) < 0)
            return -1;
    return store_commit(store, err);
}

static void transact(struct writer *writer, void *const *jobs, size_t count)
{
    struct error err;
    if (run_and_commit(writer->store, jobs, count, &err) < 0) {
        store_rollback(writer->store);
        error_format(&err, ERR_SYSTEM,
                     "the server could not save the change, and nothing was changed: %s; check "
                     "its disk and try again",
                     err.message);
        log_failure(&writer->failures, &err);
        for (size_t i = 0; i < count; i++) {
            struct job *job = jobs[i];
            job->failed = true;
            job->err = err;
        }
    } else if (state_follow(writer->state, writer->store, &err) < 0) {
        /* To go on would be to answer from memory that may have missed a revocation. */
        log_line("stopping, because a saved change cannot be read back: %s", err.message);
        _exit(EXIT_FAILURE);
    }
}

static size_t batch_size(void *const *jobs, size_t count)
{
    size_t size = 0;
    while (size < count && size < BATCH_MAX_JOBS && !((const struct job *)jobs[size])->alone)
        size++;
    return size ? size : 1;
}

static void *work(void *context)
{
    struct writer *writer = context;
    struct mail mail;
    while (mailbox_take(&writer->mailbox, clock_steady_ms() + WRITER_TICK_MS, &mail)) {
        if (mail.count == 0)
            writer->chore.run(writer->chore.context);
        for (size_t at = 0; at < mail.count;) {
            size_t end = at + batch_size(&mail.items[at], mail.count - at);
            transact(writer, &mail.items[at], end - at);
            writer->chore.run(writer->chore.context);
            for (; at < end; at++) {
                struct job *job = mail.items[at];
                job->done(job);
            }
        }
        mail_done(&mail);
    }
    return NULL;
}

struct writer *writer_new(struct store *store, struct state *state)
{
    struct writer *writer = xcalloc(1, sizeof(*writer));
    writer->store = store;
    writer->state = state;
    mailbox_init(&writer->mailbox);
    return writer;
}

int writer_start(struct writer *writer, struct writer_chore chore, struct error *err)
{
    writer->chore = chore;
    errno = pthread_create(&writer->thread, NULL, work, writer);
    writer->started = errno == 0;
    return writer->started ? 0 : error_errno(err, "cannot start the writer's thread");
}

void writer_submit(struct writer *writer, struct job *job)
{
    mailbox_post(&writer->mailbox, job);
}

int writer_transact(struct writer *writer, int (*run)(struct job *job, struct error *err),
                    void *context, struct error *err)
{
    struct job job = {.run = run, .context = context};
    transact(writer, (void *[]){&job}, 1);
    if (job.failed)
        *err = job.err;
    return job.failed ? -1 : 0;
}

void writer_free(struct writer **writer)
{
    struct writer *freeing = TAKE(*writer);
    if (!freeing)
        return;
    mailbox_close(&freeing->mailbox);
    if (freeing->started)
        pthread_join(freeing->thread, NULL);
    mailbox_done(&freeing->mailbox);
    free(freeing);
}
