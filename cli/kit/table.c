#include "cli/kit/table.h"

#include <stdarg.h>
#include <stdlib.h>
#include <utf8proc.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"

#define GAP 2

struct table table_with_headings(const char *headings)
{
    struct table table = {0};
    struct span rest = span_of(headings);
    for (struct span heading; span_next(&rest, '\t', &heading); table.columns++)
        strings_add_span(&table.cells, heading);
    return table;
}

void table_add(struct table *table, const char *text)
{
    struct buf cell = {0};
    text_escape(&cell, span_of(text && text[0] ? text : "-"));
    strings_adopt(&table->cells, buf_take(&cell));
}

void table_printf(struct table *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    CLEANUP(string_free) char *text = xvasprintf(format, arguments);
    va_end(arguments);
    table_add(table, text);
}

void table_add_time(struct table *table, int64_t unix_s)
{
    CLEANUP(buf_done) struct buf text = {0};
    time_format(&text, unix_s);
    table_add(table, buf_text(&text));
}

void table_add_duration(struct table *table, int64_t seconds)
{
    CLEANUP(buf_done) struct buf text = {0};
    duration_format(&text, seconds);
    table_add(table, buf_text(&text));
}

void table_add_member(struct table *table, const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    if (json_is_integer(value)) {
        table_printf(table, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
        return;
    }
    struct error ignored;
    CLEANUP(strings_done) struct strings items = {0};
    bool readable = json_get_strings(object, key, OPTIONAL, &items, &ignored) == 0;
    CLEANUP(string_free) char *text = strings_join(&items, " ");
    table_add(table, readable ? text : "?");
}

/* Shortens *text to at most `max_width` columns, and gives its width. */
static size_t fit(struct span *text, size_t max_width)
{
    size_t width = 0;
    size_t at = 0;
    uint32_t point = 0;
    for (size_t len; (len = utf8_decode((struct span){text->data + at, text->len - at}, &point));) {
        size_t cells = (size_t)utf8proc_charwidth((utf8proc_int32_t)point);
        if (cells > max_width - width)
            break;
        width += cells;
        at += len;
    }
    text->len = at;
    return width;
}

static void format_row(char *const cells[], const size_t widths[], size_t columns, size_t max_width,
                       struct buf *out)
{
    CLEANUP(buf_done) struct buf row = {0};
    for (size_t i = 0; i < columns; i++) {
        struct span cell = span_of(cells[i]);
        size_t padding = i + 1 < columns ? widths[i] + GAP - fit(&cell, SIZE_MAX) : 0;
        buf_printf(&row, "%s%*s", cells[i], (int)padding, "");
    }
    struct span line = buf_span(&row);
    fit(&line, max_width);
    buf_add(out, line.data, line.len);
    buf_add_char(out, '\n');
}

void table_format(const struct table *table, size_t max_width, struct buf *out)
{
    size_t *widths = xcalloc(table->columns, sizeof(*widths));
    for (size_t i = 0; i < table->cells.count; i++) {
        struct span cell = span_of(table->cells.items[i]);
        size_t width = fit(&cell, SIZE_MAX);
        if (width > widths[i % table->columns])
            widths[i % table->columns] = width;
    }
    for (size_t i = 0; i + table->columns <= table->cells.count; i += table->columns)
        format_row(table->cells.items + i, widths, table->columns, max_width, out);
    free(widths);
}

void table_print(const struct table *table)
{
    CLEANUP(buf_done) struct buf text = {0};
    table_format(table, SIZE_MAX, &text);
    fputs(buf_text(&text), stdout);
}

void table_done(struct table *table)
{
    strings_done(&table->cells);
}
