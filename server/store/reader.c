/* A second connection, for reads that must keep no write waiting. */
#include "server/store/drivers/postgres.h"
#include "server/store/drivers/sqlite.h"
#include "server/store/sql.h"

#define BEGIN_SNAPSHOT "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"

int store_open_reader(const struct store *store, struct store **out, struct error *err)
{
    CLEANUP(store_close) struct store *reader = store_new();
    reader->shared = store->shared;
    reader->writer = store;
    if (store->shared)
        reader->database = postgres_new_reader(store->database);
    else if (sqlite_open(store->path, &reader->database, err) < 0 ||
             sqlite_only_read(reader->database, err) < 0)
        return -1;
    *out = TAKE(reader);
    return 0;
}

/* The connection may have been idle for long, so it gets a second try. */
static int begin_shared(struct store *reader, struct error *err)
{
    int64_t reconnections = reader->writer->reconnections;
    if (reader->reconnections == reconnections &&
        database_script(reader->database, BEGIN_SNAPSHOT, err) == 0)
        return 0;
    reader->reconnections = reconnections;
    if (postgres_reconnect(reader->database, err) < 0)
        return -1;
    return database_script(reader->database, BEGIN_SNAPSHOT, err);
}

static int note_end_of_feed(struct store *reader, struct error *err)
{
    SELECT(query, reader, "SELECT coalesce(max(position), 0) FROM feed");
    return query_only_integer(&query, "feed", &reader->seen, err);
}

bool store_read_is_ahead(const struct store *reader)
{
    /* On another host the feed may be shorter, and would never come that far. */
    return reader->seen > reader->writer->followed &&
           reader->reconnections == reader->writer->reconnections;
}

int store_read(struct store *reader, int (*run)(void *context, struct error *err), void *context,
               struct error *err)
{
    int result = reader->shared ? begin_shared(reader, err)
                                : database_script(reader->database, "BEGIN", err);
    if (result == 0)
        result = run(context, err) < 0 ? -1 : note_end_of_feed(reader, err);
    /* The cause names hosts and users, which are not for every caller. */
    if (result < 0 && reader->shared && !database_in_transaction(reader->database))
        error_format(err, ERR_UNREACHABLE,
                     "the server cannot read its database; try again, or try another");
    store_rollback(reader);
    return result;
}
