/* Which store a home uses: its own writ.db, or a PostgreSQL database that others share. */
#pragma once

#include "server/server.h"

/* Whether it has the form of a PostgreSQL URL. */
bool storage_is_url(const char *text);

bool storage_has_file(const char *home, const char *name);

/* Whether the home has used PostgreSQL. */
bool storage_is_marked(const char *home);

/*
 * Sets `store`. A home never changes stores by accident, since the other one would be
 * a new installation or an old one with its revocations undone.
 */
MUST_USE int storage_open(struct server *server, struct error *err);

/* Moves the home's writ.db into the empty database that the options name. Adds to *rows. */
MUST_USE int storage_move(const struct server_options *options, int64_t *rows, struct error *err);
