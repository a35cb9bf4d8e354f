#include "server/log.h"

#include <stdarg.h>

#include "base/clock.h"
#include "base/text.h"

#define QUIET_MS 60000

void log_line(const char *format, ...)
{
    char line[2 * ERROR_MAX_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);

    CLEANUP(buf_done) struct buf when = {0};
    time_format(&when, clock_now_s());
    text_print(stderr, "%s writd: %s\n", buf_text(&when), line);
}

void log_failure(struct log_topic *topic, const struct error *err)
{
    if (clock_steady_ms() < topic->quiet_until_ms)
        return;
    topic->quiet_until_ms = clock_steady_ms() + QUIET_MS;
    log_line("%s", err->message);
}
