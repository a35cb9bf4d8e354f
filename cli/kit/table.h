/* Aligned columns. Cells may hold untrusted text, and an empty one shows as "-". */
#pragma once

#include "base/json.h"

struct table {
    size_t columns;
    struct strings cells; /* row by row, escaped */
};

/* Starts a table with a row of headings, which are separated by tabs. */
struct table table_with_headings(const char *headings);

void table_add(struct table *table, const char *text);
PRINTF(2, 3) void table_printf(struct table *table, const char *format, ...);
void table_add_time(struct table *table, int64_t unix_s);
void table_add_duration(struct table *table, int64_t seconds);

/* A string or a number, or a list of strings joined by spaces. */
void table_add_member(struct table *table, const json_t *object, const char *key);

/* Appends a line for each row, cut to `max_width` columns of a terminal. */
void table_format(const struct table *table, size_t max_width, struct buf *out);

/* To standard output, uncut. */
void table_print(const struct table *table);

void table_done(struct table *table);
