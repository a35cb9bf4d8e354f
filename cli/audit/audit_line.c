#include "cli/audit/audit_line.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/kit/output.h"

#define VALUE_MAX_BYTES 200
#define NOTED_REFUSALS 100 /* after which a run may stop counting */

/* The members that are worth a person's look, by the object that they are in. */
static const char *const shown[] = {"actor",  "worktree", "command", "action",   "resource",
                                    "branch", "commits",  "allow",   "method",   "path",
                                    "url",    "version",  "through", "refusals", "reason"};
static const char *const shown_of_mint[] = {"actor", "parent", "own"};
static const char *const shown_of_report[] = {"outcome", "exit", "hosts", "denials"};
static const char *const shown_of_refused[] = {"paths"};

static void add_value(struct buf *out, const json_t *value, bool is_command)
{
    for (size_t i = 0; i < json_array_size(value); i++) {
        buf_add_text(out, i == 0 ? "" : is_command ? " " : ", ");
        add_value(out, json_array_get(value, i), is_command);
    }
    CLEANUP(string_free) char *text = json_to_bytes(value);
    if (text && is_command)
        text_shell_quote(out, text);
    else if (text)
        buf_add(out, text, strcspn(text, "\n"));
    else if (json_is_integer(value))
        buf_printf(out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (json_object_get(value, "host") || json_object_get(value, "resource"))
        buf_printf(out, "%s%s", json_peek_text(value, "host"), json_peek_text(value, "resource"));
    else if (json_is_object(value))
        json_write(out, value);
}

static void add_members(struct buf *out, const json_t *record, const json_t *object,
                        const char *const keys[], size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const json_t *member = json_object_get(object, keys[i]);
        CLEANUP(buf_done) struct buf value = {0};
        add_value(&value, member, strcmp(keys[i], "command") == 0);
        if (value.len == 0 || json_equal(member, json_object_get(record, keys[i])))
            continue;
        size_t total = json_list_total(object, keys[i]);
        bool is_cut = value.len > VALUE_MAX_BYTES || total > json_array_size(member);
        buf_printf(out, "  %s: %.*s%s", keys[i], VALUE_MAX_BYTES, buf_text(&value),
                   is_cut ? "..." : "");
        if (is_cut && total > 1 && strcmp(keys[i], "command") != 0)
            buf_printf(out, total < NOTED_REFUSALS ? " (%zu in all)" : " (at least %zu)", total);
    }
}

void audit_line_print(const json_t *record)
{
    const json_t *detail = json_object_get(record, "detail");
    const char *event = json_peek_text(record, "event");
    CLEANUP(buf_done) struct buf when = {0};
    CLEANUP(buf_done) struct buf summary = {0};
    time_format(&when, output_number(record, "at"));
    if (strcmp(event, "token.mint") == 0)
        add_members(&summary, record, detail, shown_of_mint, COUNT(shown_of_mint));
    else
        add_members(&summary, record, detail, shown, COUNT(shown));
    add_members(&summary, record, json_object_get(detail, "report"), shown_of_report,
                COUNT(shown_of_report));
    const json_t *publish = json_object_get(json_object_get(detail, "report"), "publish");
    if (strcmp(json_peek_text(publish, "status"), "refused") == 0) {
        buf_add_text(&summary, "  commits refused");
        add_members(&summary, record, publish, shown_of_refused, COUNT(shown_of_refused));
    }
    output_line(stdout, "%6" PRId64 "  %s  %-12s %-16s %-8.8s%s", output_number(record, "sequence"),
                buf_text(&when), json_peek_text(record, "actor"), event,
                json_peek_text(record, "subject"), buf_text(&summary));
}
