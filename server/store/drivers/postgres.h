/* PostgreSQL as a database, which other servers use too. */
#pragma once

#include "server/store/drivers/database.h"
#include "server/store/drivers/libpq.h"
#include "server/store/store.h"

/* Held to the end of each transaction that writes. The number is "Writ". */
#define POSTGRES_WRITERS_LOCK "pg_advisory_xact_lock(1467115892)"

/* Where servers notify each other. A commit that wrote sends POSTGRES_CHANGED. */
#define POSTGRES_CHANNEL "writ"
#define POSTGRES_CHANGED "changed"

MUST_USE int postgres_open(const struct store_address *address, struct database **out,
                           struct error *err);

/* For the same database. It is not yet connected, and gets no notifications. */
MUST_USE struct database *postgres_new_reader(const struct database *writer);

/* Replaces the connection. Notifications that were sent meanwhile are lost. */
MUST_USE int postgres_reconnect(struct database *database, struct error *err);

struct libpq *postgres_connection(const struct database *database);
