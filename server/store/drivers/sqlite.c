#include "server/store/drivers/sqlite.h"

#include <sqlite3.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "server/store/drivers/driver.h"

struct sqlite_prepared {
    const char *sql;
    sqlite3_stmt *statement;
};

struct sqlite {
    struct database database;
    sqlite3 *handle;
    char *path;
    struct sqlite_prepared *prepared;
    size_t prepared_count;
};

static struct sqlite *sqlite_of(const struct database *database)
{
    return (struct sqlite *)database;
}

static int failure(const struct sqlite *sqlite, struct error *err)
{
    return error_set(err, ERR_SYSTEM, "%s: %s", sqlite->path, sqlite3_errmsg(sqlite->handle));
}

static int run_script(struct database *database, const char *sql, struct error *err)
{
    if (sqlite3_exec(sqlite_of(database)->handle, sql, NULL, NULL, NULL) != SQLITE_OK)
        return failure(sqlite_of(database), err);
    return 0;
}

static void close_database(struct database *database)
{
    struct sqlite *sqlite = sqlite_of(database);
    for (size_t i = 0; i < sqlite->prepared_count; i++)
        sqlite3_finalize(sqlite->prepared[i].statement);
    sqlite3_close(sqlite->handle);
    free(sqlite->prepared);
    free(sqlite->path);
    free(sqlite);
}

static bool in_transaction(const struct database *database)
{
    return !sqlite3_get_autocommit(sqlite_of(database)->handle);
}

static sqlite3_stmt *prepare(struct sqlite *sqlite, const char *sql)
{
    for (size_t i = 0; i < sqlite->prepared_count; i++)
        if (sqlite->prepared[i].sql == sql)
            return sqlite->prepared[i].statement;

    sqlite3_stmt *statement = NULL;
    if (sqlite3_prepare_v3(sqlite->handle, sql, -1, SQLITE_PREPARE_PERSISTENT, &statement, NULL) ==
        SQLITE_OK)
        *APPEND(sqlite->prepared, sqlite->prepared_count) =
            (struct sqlite_prepared){sql, statement};
    return statement;
}

static bool start(struct query *query)
{
    query->statement = prepare(sqlite_of(query->database), query->sql);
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

static int next_row(struct query *query, struct error *err)
{
    if (!query->statement && !start(query))
        return failure(sqlite_of(query->database), err);
    int status = sqlite3_step(query->statement);
    if (status != SQLITE_ROW && status != SQLITE_DONE)
        return failure(sqlite_of(query->database), err);
    return status == SQLITE_ROW;
}

static const char *read_text(const struct query *query, int column)
{
    return (const char *)sqlite3_column_text(query->statement, column);
}

static int64_t read_integer(const struct query *query, int column)
{
    return sqlite3_column_int64(query->statement, column);
}

static void finish_query(struct query *query)
{
    sqlite3_reset(query->statement);
    sqlite3_clear_bindings(query->statement);
}

static const struct driver driver = {
    .begin = "BEGIN IMMEDIATE",
    .commit = "COMMIT",
    .script = run_script,
    .in_transaction = in_transaction,
    .close = close_database,
    .next = next_row,
    .text = read_text,
    .integer = read_integer,
    .done = finish_query,
};

int sqlite_open(const char *path, struct database **out, struct error *err)
{
    /* Otherwise each allocation takes a lock. Only the first call has any effect. */
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    struct sqlite *sqlite = xcalloc(1, sizeof(*sqlite));
    CLEANUP(database_close) struct database *database = &sqlite->database;
    database->driver = &driver;
    sqlite->path = xstrdup(path);
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    /* This VFS keeps other processes out, and lets this one's connections share the log in memory.
     */
    if (sqlite3_open_v2(path, &sqlite->handle, flags, "unix-excl") != SQLITE_OK)
        return failure(sqlite, err);
    sqlite3_db_config(sqlite->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    *out = TAKE(database);
    return 0;
}

int sqlite_only_read(struct database *database, struct error *err)
{
    /* Not SQLITE_OPEN_READONLY, with which a connection would let go of the process's lock. */
    return run_script(
        database, "PRAGMA query_only = ON; PRAGMA temp_store = MEMORY; PRAGMA schema_version", err);
}

void sqlite_fold_log_on_close(struct database *database)
{
    sqlite3_db_config(sqlite_of(database)->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
}

bool sqlite_sync_has_failed(const struct database *database)
{
    return sqlite3_extended_errcode(sqlite_of(database)->handle) == SQLITE_IOERR_FSYNC;
}

int sqlite_configure(struct database *database, struct error *err)
{
    return run_script(database,
                      "PRAGMA synchronous = FULL;"
                      "PRAGMA journal_mode = WAL;"
                      "PRAGMA journal_size_limit = 16777216;"
                      "PRAGMA secure_delete = ON;"
                      "PRAGMA temp_store = MEMORY;",
                      err);
}

int sqlite_column_count(const struct query *query)
{
    return sqlite3_column_count(query->statement);
}

int sqlite_copy_begin(struct database *from, struct database *to, struct sqlite3_backup **out,
                      struct error *err)
{
    *out = sqlite3_backup_init(sqlite_of(to)->handle, "main", sqlite_of(from)->handle, "main");
    return *out ? 0 : failure(sqlite_of(to), err);
}

int sqlite_copy_step(struct sqlite3_backup *copy, int pages, struct error *err)
{
    int status = sqlite3_backup_step(copy, pages);
    if (status != SQLITE_OK && status != SQLITE_DONE)
        return error_set(err, ERR_SYSTEM, "cannot copy the database: %s", sqlite3_errstr(status));
    return status == SQLITE_OK;
}

void sqlite_copy_end(struct sqlite3_backup **copy)
{
    sqlite3_backup_finish(TAKE(*copy));
}
