/* The server's public keys, which are cached in $WRIT_HOME if that directory exists. */
#pragma once

#include "client/client.h"
#include "tokens/token.h"

/*
 * token_verify, now, against the server's keys. Asks the server for them, once, only if the cache
 * lacks the token's key or is unusable.
 */
MUST_USE int keys_verify_token(struct client *client, const char *text, struct claims *out,
                               struct error *err);

/* Asks the server, and renews the cache. The caller owns *out. */
MUST_USE int keys_fetch(struct client *client, struct keyring **out, struct error *err);
