/*
 * The command's streams, for a runtime with a kernel of its own. gVisor cannot send a terminal out,
 * keeps its own offset in a file, and makes what it is given non-blocking for every holder. So it
 * gets none of the caller's: a terminal is replaced out here, and the rest are copied through
 * pipes.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* The zero value has no copier. */
struct streams {
    pid_t copiers[3];
};

/* Replaces descriptors 0 to 2, in a session's leader. *master is left alone without a terminal. */
MUST_USE int streams_replace(struct streams *streams, int *master, struct error *err);

/* A new descriptor that is readable when more of the output has been delivered; -1 if all has. */
MUST_USE int streams_pending(struct streams *streams);

void streams_stop(struct streams *streams);
