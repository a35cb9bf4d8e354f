/* Counters for Prometheus. They start as zero, and any thread may add to them. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "base/buf.h"
#include "policy/pattern/action.h"

#define METRICS_MAX_ROUTES 128
#define METRICS_MAX_OUTCOMES 32
#define METRICS_BUCKETS 9

struct route_label {
    const char *method;
    const char *path;
};

struct metrics {
    struct route_label routes[METRICS_MAX_ROUTES]; /* constant once requests arrive */
    size_t route_count;
    /* The first outcome is success, and the others are error codes. */
    _Atomic uint64_t calls[METRICS_MAX_ROUTES][METRICS_MAX_OUTCOMES];
    _Atomic uint64_t checks[EFFECT_ALLOW + 1];
    _Atomic uint64_t writes[METRICS_BUCKETS];
    _Atomic uint64_t writes_ms;
};

static inline void metrics_add(_Atomic uint64_t *counter, uint64_t amount)
{
    atomic_fetch_add_explicit(counter, amount, memory_order_relaxed);
}

/* How long a call spent between its arrival at the writer and its commit. */
void metrics_note_write(struct metrics *metrics, int64_t elapsed_ms);

/* Each appends in Prometheus' text format. A name gets "writ_" before it. */
void metrics_describe(struct buf *out, const char *name, const char *type, const char *help);
void metrics_gauge(struct buf *out, const char *name, const char *help, int64_t value);
void metrics_format_checks(const struct metrics *metrics, struct buf *out);
void metrics_format_writes(const struct metrics *metrics, struct buf *out);

/* "ok", or the name of the error code that is one less. */
const char *metrics_outcome_name(size_t outcome);
