/*
 * The signed copies of a token. Renewing and granting keep its id, so it may have several, by
 * several keys. Its record names each of those keys, which is how revoking one finds the token.
 * For the writer's thread, or under READING.
 */
#pragma once

#include "server/server.h"
#include "tokens/token.h"

/* The newest copy of an open entry once more, byte for byte. The caller owns *out. */
MUST_USE int signed_copy_newest(const struct server *server, const struct token_entry *entry,
                                char **out, struct error *err);

/* token_verify_signature, and the key must be one that the server has used for that token. */
MUST_USE int signed_copy_verify(const struct server *server, struct span text, struct claims *out,
                                struct error *err);
