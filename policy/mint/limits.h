/* Bounds on what each run of a token may use. A child's are never looser than its parent's. */
#pragma once

#include "base/json.h"

#define LIMITS_MILLIS_A_CPU 1000

/* Zero is no bound. */
struct limits {
    int64_t memory_bytes;
    int64_t pids;       /* processes and threads at once */
    int64_t cpu_millis; /* thousandths of a processor */
};

/* Reads the optional members "memory" (bytes, or "512M"), "pids" and "cpu" (processors). */
MUST_USE int limits_from_json(const json_t *object, struct limits *out, struct error *err);

/* A size such as "512M" or "2G", in powers of 1,024. */
MUST_USE int limits_parse_size(const char *text, int64_t *out, struct error *err);

/* An object with the members that are set. */
MUST_USE json_t *limits_to_json(const struct limits *limits);

bool limits_any(const struct limits *limits);

void limits_inherit(struct limits *limits, const struct limits *parent);
