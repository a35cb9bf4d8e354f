#include "server/common/metrics.h"
#include "base/error.h"

#include <inttypes.h>

static const int64_t bounds_ms[METRICS_BUCKETS - 1] = {1, 2, 5, 10, 25, 100, 500, 2500};

void metrics_note_write(struct metrics *metrics, int64_t elapsed_ms)
{
    size_t bucket = 0;
    while (bucket < COUNT(bounds_ms) && elapsed_ms > bounds_ms[bucket])
        bucket++;
    metrics_add(&metrics->writes[bucket], 1);
    metrics_add(&metrics->writes_ms, (uint64_t)elapsed_ms);
}

void metrics_describe(struct buf *out, const char *name, const char *type, const char *help)
{
    buf_printf(out, "# HELP writ_%s %s\n# TYPE writ_%s %s\n", name, help, name, type);
}

void metrics_gauge(struct buf *out, const char *name, const char *help, int64_t value)
{
    metrics_describe(out, name, "gauge", help);
    buf_printf(out, "writ_%s %" PRId64 "\n", name, value);
}

void metrics_format_checks(const struct metrics *metrics, struct buf *out)
{
    metrics_describe(out, "checks_total", "counter", "Answers of /v1/check.");
    for (size_t effect = 0; effect < COUNT(metrics->checks); effect++)
        buf_printf(out, "writ_checks_total{decision=\"%s\"} %" PRIu64 "\n",
                   effect_name((enum effect)effect), (uint64_t)metrics->checks[effect]);
}

void metrics_format_writes(const struct metrics *metrics, struct buf *out)
{
    metrics_describe(out, "store_wait_seconds", "histogram",
                     "How long calls waited for the store, their commit included.");
    uint64_t count = 0;
    for (size_t i = 0; i < COUNT(bounds_ms); i++) {
        count += metrics->writes[i];
        buf_printf(out, "writ_store_wait_seconds_bucket{le=\"%g\"} %" PRIu64 "\n",
                   (double)bounds_ms[i] / 1000, count);
    }
    count += metrics->writes[COUNT(bounds_ms)];
    buf_printf(out, "writ_store_wait_seconds_bucket{le=\"+Inf\"} %" PRIu64 "\n", count);
    buf_printf(out, "writ_store_wait_seconds_sum %.3f\n",
               (double)(uint64_t)metrics->writes_ms / 1000);
    buf_printf(out, "writ_store_wait_seconds_count %" PRIu64 "\n", count);
}

const char *metrics_outcome_name(size_t outcome)
{
    return outcome ? error_code_name((enum error_code)(outcome - 1)) : "ok";
}
