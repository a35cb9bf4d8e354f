#include "server/store/drivers/database.h"

#include "base/alloc.h"
#include "server/store/drivers/driver.h"

void database_close(struct database **database)
{
    struct database *closing = TAKE(*database);
    if (closing)
        closing->driver->close(closing);
}

int database_script(struct database *database, const char *sql, struct error *err)
{
    return database->driver->script(database, sql, err);
}

int database_begin(struct database *database, struct error *err)
{
    return database_script(database, database->driver->begin, err);
}

int database_commit(struct database *database, struct error *err)
{
    return database_script(database, database->driver->commit, err);
}

bool database_in_transaction(const struct database *database)
{
    return database->driver->in_transaction(database);
}

int query_next(struct query *query, struct error *err)
{
    return query->database->driver->next(query, err);
}

int query_first(struct query *query, const char *what, struct error *err)
{
    query->one_row = true;
    int found = query_next(query, err);
    if (found == 0)
        return error_set(err, ERR_NOT_FOUND, "no such %s", what);
    return found < 0 ? -1 : 0;
}

const char *query_text(const struct query *query, int column)
{
    return query->database->driver->text(query, query->first_column + column);
}

int64_t query_integer(const struct query *query, int column)
{
    return query->database->driver->integer(query, query->first_column + column);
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
    if (query->statement)
        query->database->driver->done(query);
    query->statement = NULL;
}

int query_run(struct query *query, struct error *err)
{
    query->one_row = true;
    int status = query_next(query, err);
    query_done(query);
    return status < 0 ? -1 : 0;
}
