#include "server/store/drivers/postgres.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/text.h"
#include "server/store/drivers/driver.h"

#define PORTION_ROWS 256

/* A statement that this connection has prepared, under its index as a name. */
struct postgres_prepared {
    const char *sql;
    int parameter_count;
    bool is_cursor;
};

struct postgres {
    struct database database;
    struct libpq *libpq;
    char *settings;
    bool listens; /* a connection that took no notifications would hold up their queue */
    struct postgres_prepared *prepared;
    size_t prepared_count;
};

/* A query that has started. */
struct postgres_rows {
    struct pg_result *result;
    int at;
    char name[24];
    bool is_cursor;
};

static struct postgres *postgres_of(const struct database *database)
{
    return (struct postgres *)database;
}

struct libpq *postgres_connection(const struct database *database)
{
    return postgres_of(database)->libpq;
}

/* Rewrites `?` and `?N` as `$N`, and gives the highest N. */
static int number_parameters(const char *sql, struct buf *out)
{
    int count = 0;
    for (bool quoted = false; *sql; sql++) {
        quoted ^= *sql == '\'';
        if (quoted || *sql != '?') {
            buf_add_char(out, *sql);
        } else if (isdigit((unsigned char)sql[1])) {
            buf_add_char(out, '$');
            count = MAX(count, (int)strtol(sql + 1, NULL, 10));
        } else {
            buf_printf(out, "$%d", ++count);
        }
    }
    return MIN(count, QUERY_MAX_PARAMETERS);
}

/* Its reader may stop early, as with SQLite, so a cursor spares us the rest of a large table. */
static bool needs_cursor(const struct query *query)
{
    return !query->one_row && text_starts_with(query->sql, "SELECT ") &&
           !strstr(query->sql, " LIMIT ") && database_in_transaction(query->database);
}

static int start(struct postgres *postgres, const struct query *query, struct postgres_rows *rows,
                 struct error *err)
{
    struct postgres_prepared wanted = {query->sql, .is_cursor = needs_cursor(query)};
    size_t at = 0;
    while (at < postgres->prepared_count && (postgres->prepared[at].sql != wanted.sql ||
                                             postgres->prepared[at].is_cursor != wanted.is_cursor))
        at++;
    snprintf(rows->name, sizeof(rows->name), "q%zu", at);

    struct libpq_statement statement = {rows->name, query->parameters, 0};
    if (at == postgres->prepared_count) {
        CLEANUP(buf_done) struct buf sql = {0};
        if (wanted.is_cursor)
            buf_printf(&sql, "DECLARE %s NO SCROLL CURSOR FOR ", rows->name);
        statement.parameter_count = wanted.parameter_count = number_parameters(query->sql, &sql);
        if (libpq_prepare(postgres->libpq, &statement, buf_text(&sql), err) < 0)
            return -1;
        *APPEND(postgres->prepared, postgres->prepared_count) = wanted;
    }
    statement.parameter_count = postgres->prepared[at].parameter_count;
    if (libpq_execute(postgres->libpq, &statement, &rows->result, err) < 0)
        return -1;
    rows->is_cursor = wanted.is_cursor;
    return 0;
}

static int fetch(struct libpq *libpq, struct postgres_rows *rows, struct error *err)
{
    CLEANUP(string_free) char *sql = xasprintf("FETCH %d FROM %s", PORTION_ROWS, rows->name);
    libpq_clear(libpq, &rows->result);
    rows->at = 0;
    return libpq_script(libpq, sql, &rows->result, err);
}

static int next_row(struct query *query, struct error *err)
{
    struct postgres *postgres = postgres_of(query->database);
    struct postgres_rows *rows = query->statement;
    if (!rows) {
        query->statement = rows = xcalloc(1, sizeof(*rows));
        if (start(postgres, query, rows, err) < 0 ||
            (rows->is_cursor && fetch(postgres->libpq, rows, err) < 0))
            return -1;
    } else if (++rows->at == PORTION_ROWS && rows->is_cursor &&
               fetch(postgres->libpq, rows, err) < 0) {
        return -1;
    }
    return rows->at < libpq_row_count(postgres->libpq, rows->result);
}

static const char *read_text(const struct query *query, int column)
{
    const struct postgres_rows *rows = query->statement;
    return libpq_value(postgres_connection(query->database), rows->result, rows->at, column);
}

/* As in SQLite, NULL is 0 and truth is 1. */
static int64_t read_integer(const struct query *query, int column)
{
    const char *text = read_text(query, column);
    return !text ? 0 : strcmp(text, "t") == 0 ? 1 : strtoll(text, NULL, 10);
}

static int run_script(struct database *database, const char *sql, struct error *err)
{
    return libpq_script(postgres_connection(database), sql, NULL, err);
}

static void finish_query(struct query *query)
{
    struct postgres_rows *rows = query->statement;
    if (rows->is_cursor) {
        /* If this fails the transaction has, and its next statement will say so. */
        struct error ignored;
        CLEANUP(string_free) char *sql = xasprintf("CLOSE %s", rows->name);
        run_script(query->database, sql, &ignored);
    }
    libpq_clear(postgres_connection(query->database), &rows->result);
    free(rows);
}

static bool in_transaction(const struct database *database)
{
    return libpq_in_transaction(postgres_connection(database));
}

static void close_database(struct database *database)
{
    struct postgres *postgres = postgres_of(database);
    libpq_free(&postgres->libpq);
    free(postgres->settings);
    free(postgres->prepared);
    free(postgres);
}

static const struct driver driver = {
    .begin = "BEGIN; SELECT " POSTGRES_WRITERS_LOCK,
    /* A bare COMMIT would report success for a transaction that has failed. */
    .commit = "SELECT pg_notify('" POSTGRES_CHANNEL "', '" POSTGRES_CHANGED "')"
              " WHERE pg_current_xact_id_if_assigned() IS NOT NULL; COMMIT",
    .script = run_script,
    .in_transaction = in_transaction,
    .close = close_database,
    .next = next_row,
    .text = read_text,
    .integer = read_integer,
    .done = finish_query,
};

static char *settings_for(const struct store_address *address)
{
    return xasprintf(
        /* What follows the writers' lock must see what its last holder did, and must last. */
        "SET default_transaction_isolation = 'read committed';"
        "SELECT set_config('synchronous_commit', 'on', false)"
        "  WHERE current_setting('synchronous_commit') = 'off';"
        /* A server that hangs while it has the lock is cut off. */
        "SET idle_in_transaction_session_timeout = %" PRId64 ";"
        "SET statement_timeout = %" PRId64 ";"
        "SET lock_timeout = %" PRId64 ";"
        /* A plan that was made while the tables were small must not scan them once they grow. */
        "SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off;"
        "SET enable_mergejoin = off; SET plan_cache_mode = force_generic_plan; SET jit = off",
        address->patience_ms, address->patience_ms, address->lock_wait_ms);
}

int postgres_reconnect(struct database *database, struct error *err)
{
    struct postgres *postgres = postgres_of(database);
    free(TAKE(postgres->prepared));
    postgres->prepared_count = 0;
    if (libpq_connect(postgres->libpq, err) == 0 &&
        run_script(database, postgres->settings, err) == 0 &&
        (!postgres->listens || run_script(database, "LISTEN " POSTGRES_CHANNEL, err) == 0))
        return 0;
    libpq_disconnect(postgres->libpq);
    return -1;
}

int postgres_open(const struct store_address *address, struct database **out, struct error *err)
{
    struct postgres *postgres = xcalloc(1, sizeof(*postgres));
    CLEANUP(database_close) struct database *database = &postgres->database;
    database->driver = &driver;
    postgres->settings = settings_for(address);
    postgres->listens = true;
    if (libpq_new(address->url, address->patience_ms, &postgres->libpq, err) < 0)
        return -1;
    if (!address->is_private && libpq_url_has_password(postgres->libpq))
        return error_set(err, ERR_USAGE,
                         "every user can read a password in an argument; put it in ~/.pgpass, or "
                         "the whole URL in WRIT_STORE");
    if (postgres_reconnect(database, err) < 0)
        return -1;
    *out = TAKE(database);
    return 0;
}

struct database *postgres_new_reader(const struct database *writer)
{
    struct postgres *reader = xcalloc(1, sizeof(*reader));
    reader->database.driver = &driver;
    reader->settings = xstrdup(postgres_of(writer)->settings);
    reader->libpq = libpq_clone(postgres_connection(writer));
    return &reader->database;
}
