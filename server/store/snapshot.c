#include "server/store/snapshot.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "server/store/sql.h"
#include "server/store/sqlite.h"

#define STEP_PAGES 256

/* SQLite begins the copy again whenever a transaction is lost, as on a failing disk. */
#define MAX_PASSES 8

struct snapshot {
    struct database *target;
    struct sqlite3_backup *copy;
    int64_t copied;
};

int snapshot_begin(struct store *store, const char *path, struct snapshot **out, struct error *err)
{
    CLEANUP(snapshot_end) struct snapshot *snapshot = xcalloc(1, sizeof(*snapshot));
    if (sqlite_open(path, &snapshot->target, err) < 0 ||
        database_script(snapshot->target, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF",
                        err) < 0 ||
        sqlite_copy_begin(store->database, snapshot->target, &snapshot->copy, err) < 0)
        return -1;
    *out = TAKE(snapshot);
    return 0;
}

int snapshot_step(struct snapshot *snapshot, struct error *err)
{
    int64_t total = 0;
    int more = sqlite_copy_step(snapshot->copy, STEP_PAGES, &total, err);
    snapshot->copied += STEP_PAGES;
    if (more > 0 && snapshot->copied > MAX_PASSES * total)
        return error_set(err, ERR_SYSTEM, "the database's writes keep failing; check its disk");
    return more;
}

void snapshot_end(struct snapshot **snapshot)
{
    if (!*snapshot)
        return;
    sqlite_copy_end(&(*snapshot)->copy);
    database_close(&(*snapshot)->target);
    free(TAKE(*snapshot));
}
