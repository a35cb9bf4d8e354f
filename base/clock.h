/* Clocks, and times and durations as people write them. */
#pragma once

#include <stdint.h>

#include "base/buf.h"
#include "base/error.h"

/* Since the Unix epoch. */
int64_t clock_now_s(void);
int64_t clock_now_ms(void);

/* Never goes back, and counts the time that the machine spends asleep. */
int64_t clock_steady_ms(void);

/* The timeout for poll() that ends at a clock_steady_ms() deadline. */
int clock_timeout_ms(int64_t deadline_ms);

/* "90" (seconds), "500ms", "30s", "1.5h", "1h30m", "7d". Zero and negative are errors. */
MUST_USE int duration_parse(const char *text, int64_t *out_ms, struct error *err);

/* The two largest units: "45s", "1h59m". */
void duration_format(struct buf *out, int64_t seconds);

/* RFC 3339, in UTC. */
void time_format(struct buf *out, int64_t unix_s);

/*
 * RFC 3339; a date, or a date and time, in the local zone; or a duration, which is that long ago.
 */
MUST_USE int time_parse(const char *text, int64_t *out_s, struct error *err);
