/* The guard's loop: it hears of the command's calls, one at a time, and answers each. */
#pragma once

#include "executor/guard/calls/scene.h"

/* Carries a call out and answers it. An overseer hands in again one that it has held. */
void listener_handle(struct scene *scene, const struct call *call);

/* Returns when the overseer says so or its channel closes, or when the child `init`, unless that is
 * 0, has ended. */
void listener_serve(struct scene *scene, int trap, pid_t init);
