#include "cli/output.h"

#include "base/text.h"
#include "cli/verb.h"

static void print_json(const json_t *value)
{
    CLEANUP(buf_wipe) struct buf text = {0};
    json_write_pretty(&text, value);
    fputs(buf_text(&text), stdout);
}

bool output_json(const struct arguments *arguments, const json_t *value)
{
    bool wanted = arguments_have(arguments, "--json");
    if (wanted)
        print_json(value);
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
        print_json(document);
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
