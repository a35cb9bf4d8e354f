/*
 * Threads for work that must keep no connection and no change waiting. Each does one job at a time,
 * urgent ones by turns with the others, and holds no lock.
 */
#pragma once

#include "server/threads/writer.h"

struct background_jobs;

/* Each has a thread, so that none waits for another. */
enum background_lane {
    LANE_READER,    /* the one thread that uses the server's `reader` */
    LANE_LONG_WORK, /* such as a backup */
    LANE_LARGE_BODIES,
    LANE_TRUSTED_BODIES, /* the same, of admins and executors */
    LANES,
};

MUST_USE int background_jobs_start(struct background_jobs **out, struct error *err);

/* From any thread. The job's `run` and `done` are called on the lane's thread. */
void background_jobs_submit(struct background_jobs *jobs, enum background_lane lane,
                            struct job *job);

/* Finishes those that were submitted. */
void background_jobs_free(struct background_jobs **jobs);

/* Has the writer's thread call `run` in a transaction, and waits. Not for that thread itself. */
MUST_USE int background_job_write(struct writer *writer,
                                  int (*run)(void *context, struct error *err), void *context,
                                  struct error *err);

/* The same for the reader's thread, and store_read of `reader`. */
MUST_USE int background_job_read(struct background_jobs *jobs, struct store *reader,
                                 int (*run)(void *context, struct error *err), void *context,
                                 struct error *err);
