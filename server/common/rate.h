/* Rate limits for any number of names, in fixed memory and without a lock. Safe in any thread. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/*
 * `count` may come at once, and are earned back evenly over the period. A count of 0 is no limit.
 */
struct rate {
    int64_t count;
    int64_t period_ms;
};

/* "100/10s", or "off". The period is never 0. */
MUST_USE int rate_parse(const char *text, struct rate *out, struct error *err);

struct rate_limiter;

/* NULL for no limit. Release it with free(). */
MUST_USE struct rate_limiter *limiter_new(struct rate rate);

/*
 * Counts one for `name` and gives 0, or gives the milliseconds until there is room. Two names that
 * meet in the table make each other forget, so neither is ever charged for the other.
 */
int64_t limiter_take(struct rate_limiter *limiter, const char *name);
