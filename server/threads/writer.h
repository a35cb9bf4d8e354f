/*
 * The one thread that changes the store. Jobs that arrive together share a transaction and its
 * sync.
 *
 * A job sees the earlier jobs of its batch in the store, but not yet in memory. So one that judges
 * from memory what another could change, or changes what others judge, asks to be `alone`. All
 * that other servers have committed is in memory by the time that a job runs.
 */
#pragma once

#include "server/threads/cluster.h"

/* Its functions run on the thread to which it is submitted. */
struct job {
    /* If it fails, its writes are undone. */
    int (*run)(struct job *job, struct error *err);
    /* May be NULL. Writes what must be kept of a failure, which is in `err`. */
    int (*refused)(struct job *job, struct error *err);
    /* May be NULL. Called if it has failed with ERR_SYSTEM, for that cause. It may reword `err`, or
     * clear `failed`. */
    void (*unsaved)(struct job *job, const struct error *cause);
    /* Called once the batch is durable and in every server's memory, or has failed. */
    void (*done)(struct job *job);
    void *context;
    bool alone;
    bool urgent;    /* it passes the jobs that wait, and cuts a long batch of them short */
    bool rehearsal; /* undone even if it succeeds */

    bool failed;
    struct error err;
};

/*
 * Runs on the writer's thread after each batch, before its jobs are done, and at each wake. While
 * state_is_ahead, it runs before each batch too.
 */
struct writer_chore {
    void (*run)(void *context);
    void *context;
};

#define WRITER_TICK_MS 250

struct writer;

/* Takes `cluster`, which is NULL unless the store is shared. */
MUST_USE struct writer *writer_new(struct store *store, struct state *state,
                                   struct cluster *cluster);
MUST_USE int writer_start(struct writer *writer, struct writer_chore chore, struct error *err);

/* From any thread. */
void writer_submit(struct writer *writer, struct job *job);

/* One transaction, here and now: for the chore, and for use before writer_start. */
MUST_USE int writer_transact(struct writer *writer, int (*run)(struct job *job, struct error *err),
                             void *context, struct error *err);

/*
 * For the chore: calls the job's `done` once all that is committed is in every server's memory, or
 * the database is lost. That is before the jobs of the batch are done.
 */
void writer_hold(struct writer *writer, struct job *job);

/* Finishes the jobs that were submitted. */
void writer_free(struct writer **writer);
