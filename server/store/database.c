#include "server/store/database.h"

#include <sqlite3.h>
#include <stdlib.h>

#include "base/alloc.h"

struct prepared {
    const char *sql;
    sqlite3_stmt *statement;
};

struct database {
    sqlite3 *handle;
    char *path;
    struct prepared *prepared;
    size_t prepared_count;
};

static int failure(const struct database *database, struct error *err)
{
    return error_set(err, ERR_SYSTEM, "%s: %s", database->path, sqlite3_errmsg(database->handle));
}

int database_script(struct database *database, const char *sql, struct error *err)
{
    if (sqlite3_exec(database->handle, sql, NULL, NULL, NULL) != SQLITE_OK)
        return failure(database, err);
    return 0;
}

int database_open(const char *path, struct database **out, struct error *err)
{
    CLEANUP(database_close) struct database *database = xcalloc(1, sizeof(*database));
    database->path = xstrdup(path);
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    if (sqlite3_open_v2(path, &database->handle, flags, NULL) != SQLITE_OK)
        return failure(database, err);
    sqlite3_db_config(database->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);

    /* Some versions lose commits when two connections checkpoint, so there is never a second. */
    if (database_script(database, "PRAGMA locking_mode = EXCLUSIVE", err) < 0)
        return -1;
    *out = TAKE(database);
    return 0;
}

int database_accept(struct database *database, struct error *err)
{
    sqlite3_db_config(database->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    return database_script(database,
                           "PRAGMA synchronous = FULL;"
                           "PRAGMA journal_mode = WAL;"
                           "PRAGMA journal_size_limit = 16777216;"
                           "PRAGMA temp_store = MEMORY;",
                           err);
}

void database_close(struct database **database)
{
    struct database *closing = TAKE(*database);
    if (!closing)
        return;
    for (size_t i = 0; i < closing->prepared_count; i++)
        sqlite3_finalize(closing->prepared[i].statement);
    sqlite3_close(closing->handle);
    free(closing->prepared);
    free(closing->path);
    free(closing);
}

bool database_in_transaction(const struct database *database)
{
    return !sqlite3_get_autocommit(database->handle);
}

static sqlite3_stmt *prepare(struct database *database, const char *sql)
{
    for (size_t i = 0; i < database->prepared_count; i++)
        if (database->prepared[i].sql == sql)
            return database->prepared[i].statement;

    sqlite3_stmt *statement = NULL;
    if (sqlite3_prepare_v3(database->handle, sql, -1, SQLITE_PREPARE_PERSISTENT, &statement,
                           NULL) == SQLITE_OK)
        *APPEND(database->prepared, database->prepared_count) = (struct prepared){sql, statement};
    return statement;
}

static bool start(struct query *query)
{
    query->statement = prepare(query->database, query->sql);
    if (!query->statement)
        return false;
    int count = sqlite3_bind_parameter_count(query->statement);
    for (int i = 0; i < count && i < QUERY_MAX_PARAMETERS; i++) {
        const struct parameter *value = &query->parameters[i];
        int status = value->is_text
                         ? sqlite3_bind_text(query->statement, i + 1, value->text, -1, NULL)
                         : sqlite3_bind_int64(query->statement, i + 1, value->integer);
        if (status != SQLITE_OK)
            return false;
    }
    return true;
}

int query_next(struct query *query, struct error *err)
{
    if (!query->statement && !start(query))
        return failure(query->database, err);
    int status = sqlite3_step(query->statement);
    if (status != SQLITE_ROW && status != SQLITE_DONE)
        return failure(query->database, err);
    return status == SQLITE_ROW;
}

int query_first(struct query *query, const char *what, struct error *err)
{
    int found = query_next(query, err);
    if (found == 0)
        return error_set(err, ERR_NOT_FOUND, "no such %s", what);
    return found < 0 ? -1 : 0;
}

const char *query_text(const struct query *query, int column)
{
    return (const char *)sqlite3_column_text(query->statement, column);
}

int64_t query_integer(const struct query *query, int column)
{
    return sqlite3_column_int64(query->statement, column);
}

char *query_copy(const struct query *query, int column)
{
    return xstrdup_optional(query_text(query, column));
}

int query_first_text(struct query *query, const char *what, char **out, struct error *err)
{
    if (query_first(query, what, err) < 0)
        return -1;
    *out = query_copy(query, 0);
    return 0;
}

int query_only_integer(struct query *query, const char *what, int64_t *out, struct error *err)
{
    if (query_first(query, what, err) < 0)
        return -1;
    *out = query_integer(query, 0);
    return query_run(query, err);
}

void query_done(struct query *query)
{
    if (!query->statement)
        return;
    sqlite3_reset(query->statement);
    sqlite3_clear_bindings(query->statement);
    query->statement = NULL;
}

int query_run(struct query *query, struct error *err)
{
    int status = query_next(query, err);
    query_done(query);
    return status < 0 ? -1 : 0;
}
