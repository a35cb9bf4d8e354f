/* Opening the store, and its transactions. */
#include <stdlib.h>

#include "base/alloc.h"
#include "base/file.h"
#include "server/store/drivers/postgres.h"
#include "server/store/drivers/sqlite.h"
#include "server/store/schema.h"
#include "server/store/sql.h"

#define FEED_TRIM_EVERY 1024

/* For other servers. One that falls further behind loads everything again. */
#define FEED_KEPT_IF_SHARED 100000

struct store *store_new(void)
{
    struct store *store = xcalloc(1, sizeof(*store));
    store->mark_fd = -1;
    return store;
}

int store_open_postgres(const struct store_address *address, struct store **out, struct error *err)
{
    CLEANUP(store_close) struct store *store = store_new();
    store->shared = true;
    if (postgres_open(address, &store->database, err) < 0 ||
        schema_prepare_postgres(store->database, err) < 0)
        return store_blame(store, err);
    *out = TAKE(store);
    return 0;
}

bool store_is_shared(const struct store *store)
{
    return store->shared;
}

void store_close(struct store **store)
{
    if (!*store)
        return;
    database_close(&(*store)->database);
    fd_close(&(*store)->mark_fd);
    free((*store)->path);
    free(TAKE(*store));
}

int store_begin(struct store *store, struct error *err)
{
    return database_begin(store->database, err);
}

int store_commit(struct store *store, struct error *err)
{
    if (store_save_child_counts(store, err) < 0)
        return -1;
    if (store->followed >= store->trimmed + FEED_TRIM_EVERY) {
        store->trimmed = store->followed;
        int64_t oldest = store->followed - (store->shared ? FEED_KEPT_IF_SHARED : 0);
        if (WRITE(store, err, "DELETE FROM feed WHERE position < ?", INTEGER(oldest)) < 0)
            return -1;
    }
    if (database_commit(store->database, err) == 0)
        return 0;
    if (!store->shared && sqlite_sync_has_failed(store->database))
        err->code = ERR_UNREACHABLE;
    return -1;
}

void store_rollback(struct store *store)
{
    strings_done(&store->uncounted_parents);
    struct error err;
    if (database_in_transaction(store->database) &&
        database_script(store->database, "ROLLBACK", &err) < 0 &&
        database_in_transaction(store->database))
        abort(); /* reads would go on seeing what was never committed */
}

int store_step_begin(struct store *store, struct error *err)
{
    store->uncounted_before_step = store->uncounted_parents.count;
    return WRITE(store, err, "SAVEPOINT step");
}

int store_step_end(struct store *store, bool keep, struct error *err)
{
    if (!store->shared && !database_in_transaction(store->database))
        return error_set(err, ERR_SYSTEM, "the database is full or cannot be written");
    struct strings *uncounted = &store->uncounted_parents;
    while (!keep && uncounted->count > store->uncounted_before_step)
        string_free(&uncounted->items[--uncounted->count]);
    if (!keep && database_script(store->database, "ROLLBACK TO step", err) < 0)
        return -1;
    return WRITE(store, err, "RELEASE step");
}

void token_row_done(struct token_row *row)
{
    free(row->id);
    free(row->parent);
    free(row->actor);
    free(row->record);
    free(row->digest);
    free(row->revoked);
    *row = (struct token_row){0};
}

void run_row_done(struct run_row *row)
{
    free(row->id);
    free(row->record);
    *row = (struct run_row){0};
}

void approval_row_done(struct approval_row *row)
{
    free(row->id);
    free(row->record);
    *row = (struct approval_row){0};
}

void policy_row_done(struct policy_row *row)
{
    free(row->document);
    *row = (struct policy_row){0};
}

int store_blame(const struct store *store, struct error *err)
{
    if (store->shared)
        return error_wrap(err, "cannot use the store");
    return error_set(err, err->code,
                     "cannot use %s: %s; it is left as it is (to replace it, see `writ server "
                     "restore`; to start afresh, move it and its -wal away or set WRIT_HOME)",
                     store->path, err->message);
}
