#include "server/store/snapshot.h"

#include <unistd.h>

#include "server/store/drivers/sqlite.h"
#include "server/store/sql.h"

/* A commit's sync may have to wait for all that is not yet on the disk, so that stays small. */
#define PAGES_BETWEEN_SYNCS 2048

struct store_snapshot {
    struct database *source;
    struct database *target;
    int fd;
};

static int copy_pages(void *context, struct error *err)
{
    const struct store_snapshot *snapshot = context;
    CLEANUP(sqlite_copy_end) struct sqlite3_backup *copy = NULL;
    /* The first read fixes what the transaction sees. Without it, each commit would restart the
     * copy. */
    if (database_script(snapshot->source, "PRAGMA schema_version", err) < 0 ||
        sqlite_copy_begin(snapshot->source, snapshot->target, &copy, err) < 0)
        return -1;
    int more;
    while ((more = sqlite_copy_step(copy, PAGES_BETWEEN_SYNCS, err)) > 0)
        if (fdatasync(snapshot->fd) < 0)
            return error_errno(err, "cannot sync the copy");
    return more;
}

int snapshot_copy(const struct store *store, const char *path, int fd, struct error *err)
{
    CLEANUP(store_close) struct store *reader = NULL;
    CLEANUP(database_close) struct database *target = NULL;
    if (store_open_reader(store, &reader, err) < 0 || sqlite_open(path, &target, err) < 0 ||
        database_script(target, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF", err) < 0)
        return -1;
    return store_read(reader, copy_pages, &(struct store_snapshot){reader->database, target, fd},
                      err);
}
