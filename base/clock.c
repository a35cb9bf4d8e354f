#include "base/clock.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <time.h>

#include "base/text.h"

#define DURATION_MAX_MS (INT64_C(3650) * 86400 * 1000)

static const struct unit {
    const char *name;
    int64_t ms;
} units[] = {{"d", 86400000}, {"h", 3600000}, {"m", 60000}, {"s", 1000}, {"ms", 1}};

static int64_t read_ms(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int64_t clock_now_s(void)
{
    return clock_now_ms() / 1000;
}

int64_t clock_now_ms(void)
{
    return read_ms(CLOCK_REALTIME);
}

int64_t clock_steady_ms(void)
{
    return read_ms(CLOCK_BOOTTIME);
}

int clock_timeout_ms(int64_t deadline_ms)
{
    int64_t left_ms = deadline_ms - clock_steady_ms();
    return left_ms < 0 ? 0 : left_ms > INT_MAX ? INT_MAX : (int)left_ms;
}

static struct span take_run(const char **at, const char *alphabet)
{
    struct span run = {*at, strspn(*at, alphabet)};
    *at += run.len;
    return run;
}

/* Reads one term such as "1.5h". Gives -1 if there is none. */
static int64_t take_term_ms(const char **at, bool unit_optional)
{
    int64_t whole = 0;
    if (!text_to_number(take_run(at, "0123456789"), INT32_MAX, &whole))
        return -1;
    int64_t fraction = 0;
    int64_t scale = 1;
    if (**at == '.') {
        ++*at;
        struct span digits = take_run(at, "0123456789");
        if (digits.len > 9 || !text_to_number(digits, INT32_MAX, &fraction))
            return -1;
        for (size_t i = 0; i < digits.len; i++)
            scale *= 10;
    }

    struct span name = unit_optional && **at == '\0' ? span_of("s") : take_run(at, "dhms");
    for (size_t i = 0; i < COUNT(units); i++)
        if (span_equals(name, units[i].name))
            return whole * units[i].ms + fraction * units[i].ms / scale;
    return -1;
}

int duration_parse(const char *text, int64_t *out_ms, struct error *err)
{
    int64_t total_ms = 0;
    const char *at = text;
    do {
        int64_t term_ms = take_term_ms(&at, at == text);
        if (term_ms < 0)
            return error_set(err, ERR_USAGE, "\"%s\" is not a duration such as 90s, 30m or 1h30m",
                             text);
        total_ms += term_ms;
    } while (*at && total_ms <= DURATION_MAX_MS);

    if (total_ms == 0 || total_ms > DURATION_MAX_MS)
        return error_set(err, ERR_USAGE, "the duration \"%s\" must be from 1ms to 3650d", text);
    *out_ms = total_ms;
    return 0;
}

void duration_format(struct buf *out, int64_t seconds)
{
    int64_t ms = seconds > 0 ? seconds * 1000 : 0;
    const struct unit *unit = units;
    while (unit->ms > 1000 && ms < unit->ms)
        unit++;
    buf_printf(out, "%" PRId64 "%s", ms / unit->ms, unit->name);
    int64_t rest = ms % unit->ms / unit[1].ms;
    if (rest > 0)
        buf_printf(out, "%" PRId64 "%s", rest, unit[1].name);
}

void time_format(struct buf *out, int64_t unix_s)
{
    time_t seconds = (time_t)unix_s;
    struct tm parts = {0};
    char text[64];
    gmtime_r(&seconds, &parts);
    buf_add(out, text, strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%SZ", &parts));
}

/* In capitals, and without the fraction of a second, as strptime needs it. */
static void simplify_time(struct buf *out, const char *text)
{
    for (const char *at = text; *at; at++) {
        bool after_seconds = at - text >= 6 && at[-3] == ':' && at[-6] == ':';
        if (after_seconds && strchr(".,", *at) && isdigit((unsigned char)at[1]))
            at += strspn(at + 1, "0123456789");
        else
            buf_add_char(out, (char)toupper((unsigned char)*at));
    }
}

/* The library would take the 31st of February for a day in March. */
static bool is_in_calendar(const struct tm *parts)
{
    struct tm day = {.tm_year = parts->tm_year, .tm_mon = parts->tm_mon, .tm_mday = parts->tm_mday};
    timegm(&day);
    return day.tm_mday == parts->tm_mday;
}

int time_parse(const char *text, int64_t *out_s, struct error *err)
{
    static const char *const formats[] = {"%FT%T%z", "%F %T%z", "%FT%R%z", "%F %R%z", "%FT%T",
                                          "%F %T",   "%FT%R",   "%F %R",   "%F"};
    CLEANUP(buf_done) struct buf simple = {0};
    simplify_time(&simple, text);
    /* strptime would take 01-12-26 for a day in the year 1. */
    for (size_t i = 0; strspn(text, "0123456789") == strlen("2026") && i < COUNT(formats); i++) {
        struct tm parts = {.tm_isdst = -1};
        const char *end = strptime(buf_text(&simple), formats[i], &parts);
        if (!end || *end)
            continue;
        if (!is_in_calendar(&parts))
            return error_set(err, ERR_USAGE, "\"%.100s\" is not a time: that month has no day %d",
                             text, parts.tm_mday);
        long offset_s = parts.tm_gmtoff;
        *out_s = text_ends_with(formats[i], "%z") ? timegm(&parts) - offset_s : mktime(&parts);
        return 0;
    }
    /* A number alone could as well be seconds since 1970. */
    int64_t ago_ms = 0;
    if (!text[strspn(text, "0123456789")] || duration_parse(text, &ago_ms, err) < 0)
        return error_set(
            err, ERR_USAGE,
            "\"%.100s\" is not a time; write 2h (ago), 2026-12-01 or 2026-12-01T09:30:00Z", text);
    *out_s = (clock_now_ms() - ago_ms) / 1000;
    return 0;
}
