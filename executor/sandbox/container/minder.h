/*
 * The minder stands between the supervisor and a container. It starts the engine, gives init its
 * letter, passes messages both ways, and sees the container removed.
 */
#pragma once

#include "executor/sandbox/container/binds.h"
#include "executor/sandbox/container/engine.h"
#include "executor/sandbox/sandbox.h"
#include "executor/sandbox/spool.h"

/* In a new process. */
_Noreturn void minder_main(const struct sandbox_spec *spec, const struct engine *engine,
                           const struct spool *spool, int channel);
