/*
 * The key that bound tokens need: one for each $WRIT_HOME, where no sandbox reaches it. It is read
 * for each proof and then wiped, so no child process inherits it.
 */
#pragma once

#include "client/connection.h"

/* The key's thumbprint, which the caller owns. The first call makes the key. */
MUST_USE int possession_key_id(char **out, struct error *err);

/*
 * The client_prover. It asks the server for its nonce first. It leaves *out alone if the token is
 * not bound, or if its key is not here: the server judges that.
 */
MUST_USE int possession_prove(struct connection *connection, const struct client_request *request,
                              int64_t deadline_ms, char **out, struct error *err);
