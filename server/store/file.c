/* Opening a SQLite store. Nothing in its files changes until it has been found sound. */
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "server/store/drivers/sqlite.h"
#include "server/store/feed_mark.h"
#include "server/store/schema.h"
#include "server/store/sql.h"

/* A larger one would take over a tenth of a second. */
#define CHECKED_MAX_BYTES (16 << 20)

/* -1 if there is no such file. */
static off_t size_of(const char *path, const char *suffix)
{
    struct stat status;
    CLEANUP(string_free) char *whole = xasprintf("%s%s", path, suffix);
    return stat(whole, &status) == 0 ? status.st_size : -1;
}

static int run_check(struct query *query, struct error *err)
{
    if (query_first(query, "result of the check", err) < 0)
        return -1;
    const char *finding = query_text(query, 0);
    if (strcmp(finding, "ok") == 0)
        return 0;
    /* Some come after a line that names the database. */
    const char *line = strrchr(finding, '\n');
    return error_set(err, ERR_SYSTEM, "the database is damaged: %s", line ? line + 1 : finding);
}

int store_check(struct store *store, struct error *err)
{
    SELECT(query, store, "PRAGMA quick_check(1)");
    return store->is_small ? 0 : run_check(&query, err);
}

static int check_if_small(struct store *store, struct error *err)
{
    SELECT(size, store, "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size");
    SELECT(check, store, "PRAGMA integrity_check(1)");
    int64_t bytes = 0;
    if (query_only_integer(&size, "size", &bytes, err) < 0)
        return -1;
    store->is_small = bytes <= CHECKED_MAX_BYTES;
    return store->is_small ? run_check(&check, err) : 0;
}

static int require_mark(struct store *store, int64_t mark, struct error *err)
{
    SELECT(query, store, "SELECT coalesce(max(position), 0) FROM feed");
    int64_t position = 0;
    if (query_only_integer(&query, "feed", &position, err) < 0)
        return -1;
    if (position < mark)
        return error_set(
            err, ERR_SYSTEM,
            "it lacks changes that were acknowledged, so its log is damaged or it is "
            "an old copy (to use it all the same, and perhaps undo revocations, remove "
            "%s" FEED_MARK_SUFFIX ")",
            store->path);
    return 0;
}

static int open_file(struct store *store, struct error *err)
{
    const char *path = store->path;
    off_t size = size_of(path, "");
    if (size <= 0 && size_of(path, "-wal") > 0) /* SQLite would remove the log */
        return error_set(err, ERR_SYSTEM, "it is empty or missing, and %s-wal is not", path);
    if (size < 0 && feed_mark_remove(path, err) < 0)
        return -1;
    int64_t mark = feed_mark_read(path);
    if (sqlite_open(path, &store->database, err) < 0 ||
        schema_prepare_sqlite(store->database, mark == 0, err) < 0 ||
        check_if_small(store, err) < 0 || require_mark(store, mark, err) < 0)
        return -1;
    return schema_upgrade_sqlite(store->database, err);
}

int store_open_sqlite(const char *path, struct store **out, struct error *err)
{
    CLEANUP(store_close) struct store *store = store_new();
    store->path = xstrdup(path);
    if (open_file(store, err) < 0)
        return store_blame(store, err);
    *out = TAKE(store);
    return 0;
}

bool store_is_small(const struct store *store)
{
    return store->is_small;
}

void store_accept(struct store *store)
{
    if (!store->shared)
        sqlite_fold_log_on_close(store->database);
}

void store_keep_mark(struct store *store)
{
    if (store->shared)
        return;
    store->mark_fd = feed_mark_open(store->path);
    feed_mark_write(store->mark_fd, store->followed);
}
