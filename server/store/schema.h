/* The tables, in either database. One that is foreign or newer is refused and left as it is. */
#pragma once

#include "server/store/drivers/database.h"

/* Each creates the tables if the database is empty. */
MUST_USE int schema_prepare_sqlite(struct database *database, bool may_create, struct error *err);
MUST_USE int schema_prepare_postgres(struct database *database, struct error *err);

/* Once the file is known to be sound. schema_prepare_postgres does this itself. */
MUST_USE int schema_upgrade_sqlite(struct database *database, struct error *err);

/* schema_prepare_postgres in halves. If it was `empty`, call the second: rows added before it skip
 * the feed. */
MUST_USE int schema_begin_postgres(struct database *database, bool *empty, struct error *err);
MUST_USE int schema_commit_postgres(struct database *database, struct error *err);
