/*
 * Threads for long work, such as a backup, each doing one errand at a time. They hold no lock, and
 * reach the store through short visits to the writer's thread, between which other changes go
 * ahead.
 */
#pragma once

#include "server/threads/writer.h"

struct background_jobs;

/* Each has a thread, so that none waits for another. */
enum errand_lane {
    LANE_LONG_WORK,
    LANE_LARGE_BODIES,
    LANE_TRUSTED_BODIES, /* the same, of admins and executors */
    LANES,
};

MUST_USE int background_jobs_start(struct background_jobs **out, struct error *err);

/* From any thread. The job's `run` and `done` are called on the lane's thread. */
void background_jobs_submit(struct background_jobs *errands, enum errand_lane lane,
                            struct job *job);

/* Finishes those that were submitted. */
void background_jobs_free(struct background_jobs **errands);

/* Has the writer's thread call `run` in a transaction, and waits. Not for that thread itself. */
MUST_USE int errand_visit(struct writer *writer, int (*run)(void *context, struct error *err),
                          void *context, struct error *err);

/* The same between transactions. `run` is called whatever has failed before. */
MUST_USE int errand_visit_idle(struct writer *writer, int (*run)(void *context, struct error *err),
                               void *context, struct error *err);
