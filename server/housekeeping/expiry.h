/*
 * Expiry, for the writer's thread. A token that has expired stays dead if the clock is set back:
 * memory knows the latest time that it has seen, and the store hears of it when a token expires.
 */
#pragma once

#include "server/server.h"

/* Once the state is loaded, for the tokens that expired while no server ran. */
MUST_USE int expiry_start(struct server *server, struct error *err);

/* Brings the store into line with the clock. Cheap unless a token has expired or that went back. */
MUST_USE int expiry_review(struct server *server, struct error *err);
