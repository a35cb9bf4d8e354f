/*
 * A run with no front: its output goes to a log, and those who attach to it are served here
 * (protocol/run_log.h). Each call but the first accepts NULL, and none waits.
 */
#pragma once

#include "executor/protocol/run_log.h"
#include "executor/run/verify.h"

struct detached;

/* Replaces the order's streams, and this process's standard error. *out needs detached_free. */
MUST_USE int detached_open(struct order *order, const struct verified *verified, const char *run,
                           struct detached **out, struct error *err);

const char *detached_log(const struct detached *detached);

/* Once the command has started. Borrows the master side of its terminal, which may be -1. */
void detached_attach(struct detached *detached, struct sandbox *sandbox);

/* What to poll for detached_serve, or -1. */
int detached_fd(const struct detached *detached);
void detached_serve(struct detached *detached);

/* Once the command has ended: logs what is left in its terminal. */
void detached_drain(struct detached *detached);

/* Records how the run has ended, and tells those who are attached. */
void detached_finish(struct detached *detached, const struct run_result *result);

void detached_free(struct detached **detached);
