#include "server/common/rate.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "tokens/secret.h"

#define MAX_COUNT 1000000
#define MAX_PERIOD_MS (24L * 3600 * 1000)
#define SLOTS 65536

/* A slot is a part of its name's hash, above the microsecond at which that name's debt is paid. */
#define TIME_BITS 48
#define TIME_MASK ((UINT64_C(1) << TIME_BITS) - 1)

struct rate_limiter {
    int64_t cost_us;
    int64_t credit_us;
    int64_t started_ms;
    struct quick_key key; /* secret, so that nobody can aim at another's slot */
    _Atomic uint64_t slots[SLOTS];
};

int rate_parse(const char *text, struct rate *out, struct error *err)
{
    *out = (struct rate){0, MAX_PERIOD_MS};
    if (strcmp(text, "off") == 0)
        return 0;
    const char *slash = strchr(text, '/');
    if (!slash ||
        !text_to_number((struct span){text, (size_t)(slash - text)}, MAX_COUNT, &out->count) ||
        out->count == 0 || duration_parse(slash + 1, &out->period_ms, err) < 0 ||
        out->period_ms < 1000 || out->period_ms > MAX_PERIOD_MS)
        return error_set(err, ERR_USAGE,
                         "\"%s\" is not a rate; give off, or COUNT/PERIOD such as 100/10s, with a "
                         "count from 1 to %d and a period from 1s to 24h",
                         text, MAX_COUNT);
    return 0;
}

struct rate_limiter *limiter_new(struct rate rate)
{
    if (rate.count == 0)
        return NULL;
    struct rate_limiter *limiter = xcalloc(1, sizeof(*limiter));
    limiter->cost_us = rate.period_ms * 1000 / rate.count;
    limiter->credit_us = limiter->cost_us * rate.count;
    limiter->started_ms = clock_steady_ms();
    secret_random(&limiter->key, sizeof(limiter->key));
    return limiter;
}

int64_t limiter_take(struct rate_limiter *limiter, const char *name)
{
    uint64_t hash = secret_quick_hash(&limiter->key, span_of(name));
    uint64_t tag = hash & ~TIME_MASK;
    _Atomic uint64_t *slot = &limiter->slots[hash % SLOTS];
    int64_t now_us = (clock_steady_ms() - limiter->started_ms) * 1000;

    uint64_t seen = *slot;
    int64_t paid_us = 0;
    do {
        paid_us = (seen & ~TIME_MASK) == tag ? (int64_t)(seen & TIME_MASK) : 0;
        paid_us = MAX(paid_us, now_us) + limiter->cost_us;
        if (paid_us - now_us > limiter->credit_us)
            return (paid_us - now_us - limiter->credit_us + 999) / 1000;
    } while (!atomic_compare_exchange_weak(slot, &seen, tag | ((uint64_t)paid_us & TIME_MASK)));
    return 0;
}
