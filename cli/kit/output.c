#include "cli/kit/output.h"

#include <stdarg.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/kit/verb.h"

void output_document(const json_t *value)
{
    CLEANUP(buf_wipe) struct buf text = {0};
    json_write_pretty(&text, value);
    fputs(buf_text(&text), stdout);
}

void output_line(FILE *stream, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    CLEANUP(string_free) char *text = xvasprintf(format, arguments);
    va_end(arguments);
    CLEANUP(buf_done) struct buf line = {0};
    text_escape(&line, span_of(text));
    fprintf(stream, "%s\n", buf_text(&line));
}

bool output_json(const struct arguments *arguments, const json_t *value)
{
    bool wanted = arguments_have(arguments, "--json");
    if (wanted)
        output_document(value);
    return wanted;
}

static enum status status_of(enum error_code code)
{
    switch (code) {
    case ERR_USAGE:
    case ERR_TOO_LARGE:
    case ERR_NO_TOKEN:
        return STATUS_USAGE;
    case ERR_UNREACHABLE:
    case ERR_RATE_LIMITED:
        return STATUS_UNREACHABLE;
    case ERR_NEEDS_APPROVAL:
        return STATUS_NEEDS_APPROVAL;
    default:
        return STATUS_REFUSED;
    }
}

int output_failure(const struct error *cause, bool json)
{
    text_print(stderr, "writ: %s\n", cause->message);
    if (json) {
        CLEANUP(json_free) json_t *document = json_object();
        json_put(document, "error", json_string(error_code_name(cause->code)));
        json_put(document, "message", json_bytes(cause->message));
        output_document(document);
    }
    return (int)status_of(cause->code);
}

int output_flush(struct error *err)
{
    if (fflush(stdout) != 0)
        return error_errno(err, "cannot write to standard output");
    return ferror(stdout) ? error_set(err, ERR_SYSTEM, "cannot write to standard output") : 0;
}

const char *output_plural(size_t count)
{
    return count == 1 ? "" : "s";
}

int64_t output_number(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}
