/*
 * The monitor stands between the supervisor and a container. It starts the engine, gives the jail
 * its manifest, passes messages both ways, and sees the container removed.
 */
#pragma once

#include "executor/backends/container/binds.h"
#include "executor/backends/container/engine.h"
#include "executor/backends/sandbox.h"
#include "executor/backends/spool.h"

/* In a new process. */
_Noreturn void container_monitor_main(const struct sandbox_spec *spec, const struct engine *engine,
                                      const struct spool *spool, int channel);
