/* The server's log, on standard error. No token or lease is ever passed to it. */
#pragma once

#include <stdint.h>

#include "base/json.h"

/* From now on each line is a JSON object. Call it before any thread starts. */
void log_use_json(void);

PRINTF(1, 2) void log_line(const char *format, ...);

/* Takes the reference to `fields`, an object. */
void log_fields(const char *message, json_t *fields);

void log_error(const struct error *err);

/* A kind of failure that may repeat. It starts as zero, and belongs to one thread. */
struct log_topic {
    int64_t quiet_until_ms;
};

/* At most one line a minute for each topic, since the trouble may be a full disk. */
void log_failure(struct log_topic *topic, const struct error *err);
