/*
 * The first process of a sandbox. It starts the command, reaps orphans, and keeps the term by its
 * own clock, so a stalled executor cannot prolong a run.
 *
 *   to init:   signal {number}, term {freeze_ms, end_ms}, kill
 *   from init: terminal [master], started [network, trap], suspended, frozen, thawed,
 *              ended {status, overdue, user_ms, system_ms, max_rss_kb}, failed
 */
#pragma once

#include "executor/backends/sandbox.h"

/* Where backends differ. */
struct init_steps {
    /* Builds the command's world. *rules is for `confine`, and *network for joiners. */
    int (*prepare)(const struct manifest *manifest, int *rules, int *network, struct error *err);

    /* In the command's process, just before exec: gives up everything else for good. */
    int (*confine)(int rules, struct error *err);

    /* Signals every other process of the sandbox. */
    void (*signal_all)(int signal_number);
};

_Noreturn void init_main(const struct sandbox_spec *spec, const struct init_steps *steps,
                         int channel);

/* init_main in parts, for a backend that joins the control groups and prepares by itself. */

#define INIT_CHANNEL_FD 3

/* Leaves only the streams and INIT_CHANNEL_FD open. */
void init_begin(const int stdio[3], int channel);

_Noreturn void init_run(const struct sandbox_spec *spec, const struct init_steps *steps, int rules,
                        int network);

_Noreturn void init_fail(const struct error *cause);
