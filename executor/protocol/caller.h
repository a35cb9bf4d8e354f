/*
 * Whoever started a run, as its supervisor reaches them: through the front, or in the log of a run
 * that has detached.
 *
 *   from the front: order [stdio], signal {number}
 *   to the front:   started [terminal], suspended, notice {text}, asking {approval},
 *                   answered {approval}, recording {timeout_ms} [connection], report (report.h)
 */
#pragma once

#include "base/json.h"

struct caller {
    int front; /* -1 once the run is detached */
};

/* Tells the user, on the front's standard error or in the log. None of these three blocks. */
PRINTF(2, 3) void caller_notice(const struct caller *caller, const char *format, ...);

/* Shows an approval that waits, with a prompt if the front can give one, else how to approve. */
void caller_show_ask(const struct caller *caller, json_t *approval);

/* Takes that back, once the wait is over. */
void caller_end_ask(const struct caller *caller, json_t *approval);

/*
 * Before the command starts and after it has ended, the front speaks only to end the run. Waits up
 * to `timeout_ms` for that.
 */
bool caller_interrupts(const struct caller *caller, int timeout_ms);

void caller_leave(struct caller *caller);
