/* Showing a detached run's log on standard output, and joining the caller to the run. */
#pragma once

#include "executor/protocol/run_log.h"

enum log_view {
    LOG_PRINT,  /* as it is now */
    LOG_FOLLOW, /* and until the run ends */
    LOG_ATTACH, /* its last lines and what follows, while signals and keys go to the run */
};

/* *out has the run's result, unless the view did not wait for that, or the user has left. */
MUST_USE int log_view_show(const struct run_log *log, enum log_view view, struct run_result *out,
                           struct error *err);
