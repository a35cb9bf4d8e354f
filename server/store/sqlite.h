/* The only calls into SQLite. */
#pragma once

#include "server/store/database.h"

/* Until sqlite_accept, neither reading nor closing changes the file. */
MUST_USE int sqlite_open(const char *path, struct database **out, struct error *err);

/* Turns on the write-ahead log, with a sync at each commit. */
MUST_USE int sqlite_accept(struct database *database, struct error *err);

/* Of a query that has given a row. */
int sqlite_column_count(const struct query *query);
