/* A pipe in the place of a caller's stream that a command must not hold itself. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

/* Makes `fd` one end of a pipe. The child *copier serves the other, and dies with this process. */
MUST_USE int stream_pipe_replace(int fd, bool is_input, pid_t *copier, struct error *err);
