/* The token that a verb acts with. Each function gives text that the caller must wipe. */
#pragma once

#include "client/client.h"

/* From a file, or "-". An empty one is ERR_NO_TOKEN. No message repeats its contents. */
MUST_USE int credential_from_file(const char *path, char **out, struct error *err);

/* The same from the value of $WRIT_TOKEN. */
MUST_USE int credential_from_variable(const char *value, char **out, struct error *err);

/* The same from a prompt that does not echo. */
MUST_USE int credential_from_terminal(char **out, struct error *err);

/*
 * The token that `writ login` saved for the servers of `client`. Else admin.token, provided that
 * `client` is of this home's server: its socket, or a listener that the server on the socket says
 * is its own. With `may_start`, that server is started if none runs, unless the machine is pinned.
 */
MUST_USE int credential_of_admin(struct client *client, bool may_start, char **out,
                                 struct error *err);
