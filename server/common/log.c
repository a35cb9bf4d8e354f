#include "server/common/log.h"

#include <stdarg.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"

#define QUIET_MS 60000

/* Standard error is the whole process's, and so is its format. */
static bool as_json;

void log_use_json(void)
{
    as_json = true;
}

/* Takes the reference to `fields`. */
static void emit(const char *level, const char *message, json_t *fields)
{
    CLEANUP(buf_done) struct buf when = {0};
    CLEANUP(buf_done) struct buf text = {0};
    time_format(&when, clock_now_s());
    if (as_json) {
        CLEANUP(json_free)
        json_t *line = json_pack("{s:s, s:s, s:o}", "time", buf_text(&when), "level", level,
                                 "message", json_bytes(message));
        json_object_update(line, fields);
        json_write_line(&text, line);
        fputs(buf_text(&text), stderr);
    } else {
        const char *key = NULL;
        json_t *value = NULL;
        json_object_foreach (fields, key, value)
            if (json_is_string(value))
                buf_printf(&text, " %s=%s", key, json_string_value(value));
        text_print(stderr, "%s writd: %s%s\n", buf_text(&when), message, buf_text(&text));
    }
    json_decref(fields);
}

void log_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    CLEANUP(string_free) char *message = xvasprintf(format, arguments);
    va_end(arguments);
    emit("info", message, NULL);
}

void log_fields(const char *message, json_t *fields)
{
    emit("info", message, fields);
}

void log_error(const struct error *err)
{
    emit("error", err->message, json_pack("{s:s}", "code", error_code_name(err->code)));
}

void log_failure(struct log_topic *topic, const struct error *err)
{
    if (clock_steady_ms() < topic->quiet_until_ms)
        return;
    topic->quiet_until_ms = clock_steady_ms() + QUIET_MS;
    log_error(err);
}
