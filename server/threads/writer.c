#include "server/threads/writer.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "server/common/log.h"
#include "server/threads/backlog.h"

#define BATCH_MAX_JOBS 256

/* The other servers wait meanwhile, and PostgreSQL slows down past 64 savepoints. */
#define SHARED_BATCH_MAX_JOBS 32

/* How long a batch goes on while an urgent job waits. */
#define SLICE_MS 2

#define UNKNOWN_OUTCOME "the server lost its database, and the change may or may not have been made"

/* A job whose outcome must not be told until every server has read the feed this far. */
struct held {
    struct job *job;
    int64_t position;
};

struct writer {
    struct store *store;
    struct state *state;
    struct cluster *cluster; /* or NULL */
    struct writer_chore chore;
    struct mailbox mailbox;
    struct backlog backlog;
    atomic_size_t urgent_count; /* in the mailbox and the backlog */
    pthread_t thread;
    bool started;
    struct held *held; /* oldest first */
    size_t held_count;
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

static bool must_yield(const struct writer *writer, const struct job *next, int64_t started_ms)
{
    return !next->urgent && writer->urgent_count > 0 && clock_steady_ms() - started_ms >= SLICE_MS;
}

/* Lowers *count if it leaves some for later. */
static int run_jobs(struct writer *writer, void *const *jobs, size_t *count, struct error *err)
{
    if (writer->cluster ? cluster_begin(writer->cluster, err) < 0
                        : store_begin(writer->store, err) < 0)
        return -1;
    int64_t started_ms = clock_steady_ms();
    for (size_t i = 0; i < *count; i++) {
        if (run_job(writer->store, jobs[i], err) < 0)
            return -1;
        if (i + 1 < *count && must_yield(writer, jobs[i + 1], started_ms))
            *count = i + 1;
    }
    return 0;
}

static void fail_jobs(void *const *jobs, size_t count, const struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        struct job *job = jobs[i];
        job->failed = true;
        job->err = *err;
    }
}

static void explain_failure(struct writer *writer, bool committing, struct error *err)
{
    if (err->code != ERR_UNREACHABLE || !writer->cluster)
        error_format(err, ERR_SYSTEM,
                     "the server could not save the change, and nothing was changed%s: %s; check "
                     "its disk and try again",
                     err->code == ERR_UNREACHABLE ? ", though a restart may yet find it made" : "",
                     err->message);
    else if (committing)
        error_format(err, ERR_UNREACHABLE, UNKNOWN_OUTCOME);
    else
        error_format(err, ERR_UNREACHABLE,
                     "the server cannot use its database, and nothing was changed; try another");
    log_failure(&writer->failures, err);
}

/* `cause` is NULL if each failure is the job's own. */
static void tell_unsaved(void *const *jobs, size_t count, const struct error *cause)
{
    for (size_t i = 0; i < count; i++) {
        struct job *job = jobs[i];
        if (job->unsaved && job->failed && job->err.code == ERR_SYSTEM)
            job->unsaved(job, cause ? cause : &job->err);
    }
}

/* Gives how many of the jobs it has dealt with. */
static size_t transact(struct writer *writer, void *const *jobs, size_t count)
{
    struct error err;
    bool ran = run_jobs(writer, jobs, &count, &err) == 0;
    bool saved = ran && store_commit(writer->store, &err) == 0;
    if (!saved) {
        store_rollback(writer->store);
        struct error explained = err;
        explain_failure(writer, ran, &explained);
        fail_jobs(jobs, count, &explained);
    }
    tell_unsaved(jobs, count, saved ? NULL : &err);
    if (writer->cluster) {
        if (cluster_end(writer->cluster, &err) < 0 && saved) {
            error_format(&err, ERR_UNREACHABLE, UNKNOWN_OUTCOME);
            fail_jobs(jobs, count, &err);
        }
    } else if (saved && state_follow(writer->state, writer->store, &err) < 0) {
        /* To go on would be to answer from memory that may have missed a revocation. */
        log_line("stopping, because a saved change cannot be read back: %s", err.message);
        _exit(EXIT_FAILURE);
    }
    return count;
}

void writer_hold(struct writer *writer, struct job *job)
{
    *APPEND(writer->held, writer->held_count) = (struct held){job, writer->state->place.position};
}

static void release_jobs(struct writer *writer)
{
    size_t at = 0;
    for (; at < writer->held_count; at++) {
        struct job *job = writer->held[at].job;
        int reached = !writer->cluster || job->failed
                          ? 1
                          : cluster_has_reached(writer->cluster, writer->held[at].position);
        if (reached == 0)
            break;
        if (reached < 0) {
            job->failed = true;
            error_format(&job->err, ERR_UNREACHABLE, UNKNOWN_OUTCOME);
        }
        job->done(job);
    }
    writer->held_count -= at;
    if (at > 0)
        memmove(writer->held, &writer->held[at], writer->held_count * sizeof(*writer->held));
}

static void do_batch(struct writer *writer)
{
    struct mail batch =
        backlog_next(&writer->backlog, writer->cluster ? SHARED_BATCH_MAX_JOBS : BATCH_MAX_JOBS);
    if (batch.count > 0 && state_is_ahead(writer->state))
        writer->chore.run(writer->chore.context);
    size_t count = batch.count > 0 ? transact(writer, batch.items, batch.count) : 0;
    writer->chore.run(writer->chore.context);
    for (size_t i = 0; i < count; i++) {
        struct job *job = batch.items[i];
        if (job->urgent)
            writer->urgent_count--;
        writer_hold(writer, job);
    }
    backlog_drop(&writer->backlog, count);
    release_jobs(writer);
}

/* False once the mailbox is closed and no job is left. */
static bool await_work(struct writer *writer, struct mail *mail)
{
    if (!backlog_is_empty(&writer->backlog)) {
        mailbox_take(&writer->mailbox, 0, mail);
        return true;
    }
    int64_t deadline_ms = clock_steady_ms() + WRITER_TICK_MS;
    if (!writer->cluster)
        return mailbox_take(&writer->mailbox, deadline_ms, mail);
    if (!cluster_listen(writer->cluster))
        mailbox_await(&writer->mailbox, cluster_socket(writer->cluster), deadline_ms);
    cluster_keep_up(writer->cluster);
    return mailbox_take(&writer->mailbox, 0, mail);
}

static void *work(void *context)
{
    struct writer *writer = context;
    struct mail mail;
    while (await_work(writer, &mail) || writer->held_count > 0) {
        backlog_add(&writer->backlog, &mail);
        do_batch(writer);
    }
    return NULL;
}

struct writer *writer_new(struct store *store, struct state *state, struct cluster *cluster)
{
    struct writer *writer = xcalloc(1, sizeof(*writer));
    writer->store = store;
    writer->state = state;
    writer->cluster = cluster;
    mailbox_init(&writer->mailbox);
    return writer;
}

int writer_start(struct writer *writer, struct writer_chore chore, struct error *err)
{
    writer->chore = chore;
    if (writer->cluster &&
        (mailbox_add_bell(&writer->mailbox, err) < 0 || cluster_end(writer->cluster, err) < 0))
        return -1;
    errno = pthread_create(&writer->thread, NULL, work, writer);
    writer->started = errno == 0;
    return writer->started ? 0 : error_errno(err, "cannot start the writer's thread");
}

void writer_submit(struct writer *writer, struct job *job)
{
    if (job->urgent)
        writer->urgent_count++;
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
    cluster_free(&freeing->cluster);
    mailbox_done(&freeing->mailbox);
    free(freeing->held);
    free(freeing);
}
