/* The server's public keys, which are cached in $WRIT_HOME if that directory exists. */
#pragma once

#include "client/client.h"

struct token;

/*
 * Verifies the signature and lifetime of untrusted `text`, with the errors of token_verify. Asks
 * the server for its keys, once, only if the cache lacks the token's key or is unusable.
 * The caller owns *out.
 */
MUST_USE int client_verify_token(struct client *client, const char *text, struct token **out,
                                 struct error *err);
