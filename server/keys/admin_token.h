/* Keeps a usable token in $WRIT_HOME/admin.token. For the writer's thread, or before it starts. */
#pragma once

#include "server/audit/audit.h"
#include "server/server.h"

/* Whether the token is dead, past half of its life, or of a retired key. Cheap. */
bool admin_token_is_due(const struct server *server);

/*
 * For the chore. Mints a successor if one is due, which goes to the file once every server knows
 * it. Otherwise rewrites the file if it holds anything else.
 */
MUST_USE int admin_token_refresh(struct server *server, struct error *err);

/* The same at the start, taking up the token of the last server if it is still good. */
MUST_USE int admin_token_restore(struct server *server, struct error *err);

/* In a transaction, when the clock has gone back: revokes one that would now last far too long. */
MUST_USE int admin_token_end_if_overlong(struct server *server, const struct author *author,
                                         struct error *err);
