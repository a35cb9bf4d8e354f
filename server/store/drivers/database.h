/*
 * One connection to SQLite or PostgreSQL, and statements that are prepared once.
 *
 * A query is written once, in SQL that both accept, with `?` or `?N` for its parameters. Text is
 * any bytes but NUL. Once a statement has failed, roll back: PostgreSQL will take nothing else.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct database;

void database_close(struct database **database);

/* Several statements with no parameters. */
MUST_USE int database_script(struct database *database, const char *sql, struct error *err);

/* Only one transaction at a time may write. ERR_CONFLICT if another has kept this one waiting. */
MUST_USE int database_begin(struct database *database, struct error *err);
MUST_USE int database_commit(struct database *database, struct error *err);

/* False also once a full disk, an I/O error or a lost connection has ended it. */
bool database_in_transaction(const struct database *database);

struct parameter {
    bool is_text;
    const char *text; /* NULL is SQL's NULL */
    int64_t integer;
};

#define TEXT(value) ((struct parameter){.is_text = true, .text = (value)})
#define INTEGER(value) ((struct parameter){.integer = (value)})
#define QUERY_MAX_PARAMETERS 12

struct query {
    struct database *database;
    const char *sql;
    struct parameter parameters[QUERY_MAX_PARAMETERS];
    int first_column; /* the one that is read as column 0 */
    bool one_row;     /* no more than that will be read */
    void *statement;  /* the driver's, once it has started */
};

/* `text` must be a literal, so no SQL is built from input. Parameters are borrowed. */
#define QUERY(from, text, ...) \
    ((struct query){.database = (from), .sql = "" text, .parameters = {__VA_ARGS__}})

/* 1 for a row, 0 at the end, -1 on failure. */
MUST_USE int query_next(struct query *query, struct error *err);

/* Moves to the first row; having none is ERR_NOT_FOUND, as "no such WHAT". */
MUST_USE int query_first(struct query *query, const char *what, struct error *err);

/* Columns of the current row. Text is NULL for SQL's NULL, and lasts until the next row. */
const char *query_text(const struct query *query, int column);
int64_t query_integer(const struct query *query, int column);

/* A copy of a text column, or NULL. The caller owns it. */
MUST_USE char *query_copy(const struct query *query, int column);

/* query_first, and a copy of its first column. */
MUST_USE int query_first_text(struct query *query, const char *what, char **out, struct error *err);

/* The same for a number. It steps to the end, because only then has a write succeeded. */
MUST_USE int query_only_integer(struct query *query, const char *what, int64_t *out,
                                struct error *err);

/* Resets the statement, which would otherwise keep the log from being checkpointed. */
void query_done(struct query *query);

/* Runs a statement that gives no rows. */
MUST_USE int query_run(struct query *query, struct error *err);
#define EXECUTE(err, ...) query_run(&QUERY(__VA_ARGS__), err)
