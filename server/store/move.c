/* Moving an installation from SQLite to PostgreSQL. */
#include <string.h>

#include "base/alloc.h"
#include "server/store/drivers/postgres.h"
#include "server/store/drivers/sqlite.h"
#include "server/store/schema.h"
#include "server/store/sql.h"

#define SEND_BYTES ((size_t)1 << 16)

/* In the text format of COPY. */
static void add_field(struct buf *out, const char *text)
{
    if (!text)
        buf_add_text(out, "\\N");
    while (text && *text) {
        size_t plain = strcspn(text, "\\\t\n\r");
        buf_add(out, text, plain);
        text += plain;
        if (*text)
            buf_printf(out, "\\%03o", (unsigned)*text++);
    }
}

static int copy_rows(struct query *rows, struct libpq *target, int64_t *count, struct error *err)
{
    CLEANUP(buf_wipe) struct buf data = {0};
    int found;
    while ((found = query_next(rows, err)) > 0) {
        int columns = sqlite_column_count(rows);
        for (int i = 0; i < columns; i++) {
            add_field(&data, query_text(rows, i));
            buf_add_char(&data, i + 1 < columns ? '\t' : '\n');
        }
        ++*count;
        if (data.len < SEND_BYTES)
            continue;
        if (libpq_copy(target, buf_span(&data), err) < 0)
            return -1;
        buf_truncate(&data, 0);
    }
    if (found < 0 || libpq_copy(target, buf_span(&data), err) < 0)
        return -1;
    return libpq_copy_end(target, err);
}

/* So that no number is given twice, even one whose row has gone. */
static int continue_numbers(struct database *from, struct database *to, struct error *err)
{
    CLEANUP(query_done) struct query last = QUERY(from, "SELECT name, seq FROM sqlite_sequence");
    int found;
    while ((found = query_next(&last, err)) > 0)
        if (EXECUTE(err, to,
                    "SELECT setval(pg_get_serial_sequence(?1, attname), greatest(?2, 1))"
                    " FROM pg_attribute WHERE attrelid = to_regclass(?1) AND attidentity <> ''",
                    TEXT(query_text(&last, 0)), INTEGER(query_integer(&last, 1))) < 0)
            return -1;
    return found;
}

/* The statements name each table, so they are built here, and kept as long as `from` is open. */
static int copy_tables(struct database *from, struct database *to, struct strings *statements,
                       int64_t *count, struct error *err)
{
    CLEANUP(query_done)
    struct query tables = QUERY(from, "SELECT name, printf('SELECT * FROM \"%w\"', name),"
                                      " printf('COPY \"%w\" FROM STDIN', name) FROM sqlite_schema"
                                      " WHERE type = 'table' AND name NOT GLOB 'sqlite_*'");
    int found;
    while ((found = query_next(&tables, err)) > 0) {
        strings_add(statements, query_text(&tables, 1));
        CLEANUP(query_done)
        struct query rows = {.database = from, .sql = statements->items[statements->count - 1]};
        if (database_script(to, query_text(&tables, 2), err) < 0 ||
            copy_rows(&rows, postgres_connection(to), count, err) < 0)
            return error_wrap(err, "the table %s", query_text(&tables, 0));
    }
    return found;
}

int store_move(const char *path, const struct store_address *address, int64_t *rows,
               struct error *err)
{
    CLEANUP(strings_done) struct strings statements = {0};
    CLEANUP(store_close) struct store *from = NULL;
    CLEANUP(database_close) struct database *to = NULL;
    bool empty = false;
    if (store_open_sqlite(path, &from, err) < 0 || postgres_open(address, &to, err) < 0 ||
        schema_begin_postgres(to, &empty, err) < 0)
        return -1;
    store_accept(from);
    if (!empty)
        return error_set(err, ERR_CONFLICT,
                         "that database already holds an installation; name an empty one");
    if (copy_tables(from->database, to, &statements, rows, err) < 0 ||
        continue_numbers(from->database, to, err) < 0)
        return -1;
    return schema_commit_postgres(to, err);
}
