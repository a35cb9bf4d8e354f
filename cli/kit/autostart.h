/* Starting `writd` on demand. */
#pragma once

#include "client/client.h"

/*
 * Returns once a server answers `client`, which must be of the socket in $WRIT_HOME. Of many
 * callers at once, one starts it and the others wait. Fails with ERR_UNREACHABLE and the log's
 * last words. The server is no child of the caller's.
 */
MUST_USE int autostart_server(struct client *client, struct error *err);

/* The one beside this program, which is of the same version, else "writd". The caller owns it. */
MUST_USE char *autostart_find_writd(void);
