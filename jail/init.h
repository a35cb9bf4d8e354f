/*
 * The jail as the first process of a finished sandbox. It starts the command, reaps orphans, and
 * keeps the term by its own clock, so a stalled executor cannot prolong a run.
 */
#pragma once

#include "jail/jail.h"

/* Returns once the whole tree has ended, or fails if the command could not be started. */
MUST_USE int init_run(struct jail *jail, struct error *err);
