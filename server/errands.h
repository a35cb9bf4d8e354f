/*
 * A thread for long work, such as a backup, one errand at a time. It holds no lock, and reaches the
 * store through short visits to the writer's thread, between which other changes go ahead.
 */
#pragma once

#include "server/writer.h"

struct errands;

MUST_USE int errands_start(struct errands **out, struct error *err);

/* From any thread. The job's `run` and `done` are called on the errands' thread. */
void errands_submit(struct errands *errands, struct job *job);

/* Finishes those that were submitted. */
void errands_free(struct errands **errands);

/* Has the writer's thread call `run` in a transaction, and waits. Not for that thread itself. */
MUST_USE int errand_visit(struct writer *writer, int (*run)(void *context, struct error *err),
                          void *context, struct error *err);

/* The same between transactions. `run` is called whatever has failed before. */
MUST_USE int errand_visit_idle(struct writer *writer, int (*run)(void *context, struct error *err),
                               void *context, struct error *err);
