/*
 * The first process of a sandbox. It starts the command, reaps orphans, and keeps the term by its
 * own clock, so a stalled executor cannot prolong a run.
 *
 *   to init:   signal {number}, term {freeze_ms, end_ms}, kill
 *   from init: terminal [master], started [network], suspended, frozen, thawed,
 *              ended {status, overdue, user_ms, system_ms, max_rss_kb}, failed
 */
#pragma once

#include "executor/sandbox/sandbox.h"

_Noreturn void init_main(const struct sandbox_spec *spec, int channel);
