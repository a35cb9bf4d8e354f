/* The only calls into SQLite. */
#pragma once

#include "server/store/drivers/database.h"

/* Until sqlite_fold_log_on_close, neither reading nor closing changes the files. */
MUST_USE int sqlite_open(const char *path, struct database **out, struct error *err);

/* Turns on the write-ahead log, with a sync at each commit. */
MUST_USE int sqlite_configure(struct database *database, struct error *err);

/*
 * For each connection to a file but the first. Some versions lose commits when two connections
 * write or checkpoint, so the others do neither.
 */
MUST_USE int sqlite_only_read(struct database *database, struct error *err);

void sqlite_fold_log_on_close(struct database *database);

/* Of the last call. A commit that fails so is in the log, where the next start may find it. */
bool sqlite_sync_has_failed(const struct database *database);

/* Of a query that has given a row. */
int sqlite_column_count(const struct query *query);

/* A copy in steps. */
struct sqlite3_backup;
MUST_USE int sqlite_copy_begin(struct database *from, struct database *to,
                               struct sqlite3_backup **out, struct error *err);

/* Gives 1 while there is more, and 0 at the end.  */
MUST_USE int sqlite_copy_step(struct sqlite3_backup *copy, int pages, struct error *err);
void sqlite_copy_end(struct sqlite3_backup **copy);
