/*
 * The process that carries out a run. It has a session of its own, so suspending or killing
 * `writ run`, its front, does not stop it from ending the command.
 *
 *   from the front: order [stdio], signal {number}
 *   to the front:   started [terminal], suspended, notice {text},
 *                   recording {timeout_ms} [connection], report {report}
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct run;

/*
 * Forks a supervisor that serves the front at the other end of `front`. `outer` is the run from
 * whose sandbox the order comes, or NULL. Gives its pid, or -1.
 */
MUST_USE pid_t supervisor_spawn(int front, const struct run *outer, struct error *err);
