/*
 * A small file beside writ.db that says which keys are revoked and which actors blocked, so that a
 * restore knows even when the database is lost. It is {"key","block"}: the items, without seeds.
 */
#pragma once

#include "server/server.h"

/* For the writer's chore, which runs before a change is acknowledged. Cheap if no item changed. */
MUST_USE int revocations_save(struct server *server, struct error *err);

/* That of one installation, or NULL if it is missing or unreadable. */
MUST_USE json_t *revocations_read(const char *home, const char *issuer);
