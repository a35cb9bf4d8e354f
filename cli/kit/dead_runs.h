/*
 * Runs whose supervisor was killed. The server can tell only by a long silence, and this machine
 * knows at once.
 */
#pragma once

#include "cli/kit/session.h"

/* Has the server close those in this list of run objects, and takes them out. True if any was. */
bool dead_runs_close(struct session *session, json_t *runs);

/* The same for all that the session can see. */
bool dead_runs_close_all(struct session *session);
