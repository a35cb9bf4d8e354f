/* Moves bytes both ways between two stream sockets, inside the kernel. */
#pragma once

#include "base/error.h"

/* From now on the peer sees a reset if this process dies or gives up, never a false end of data. */
void relay_prepare(int socket);

/*
 * Returns when both directions have ended, or either side has failed. Once `ending` is readable, it
 * stays only for what `inside` has still to send. With a `name`, what `inside` sends first passes
 * only as sni_check.h allows; a refusal of that is the only error.
 */
MUST_USE int relay_run(int inside, int outside, int ending, const char *name, struct error *err);
