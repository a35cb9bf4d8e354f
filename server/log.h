/* The server's log, on standard error. No token or lease is ever passed to it. */
#pragma once

#include <stdint.h>

#include "base/error.h"

PRINTF(1, 2) void log_line(const char *format, ...);

/* A kind of failure that may repeat. It starts as zero, and belongs to one thread. */
struct log_topic {
    int64_t quiet_until_ms;
};

/* At most one line a minute for each topic, since the trouble may be a full disk. */
void log_failure(struct log_topic *topic, const struct error *err);
