/* The tables of the SQLite store, and their versions. */
#pragma once

#include "server/store/database.h"

/* Brings an empty or older database up to date. Refuses any other without changing it. */
MUST_USE int schema_prepare(struct database *database, struct error *err);
