/*
 * Tokens that Writ holds on an agent's behalf, so that they stay out of its commands and its
 * context. They are files in $WRIT_HOME/agents, which no sandbox and no file tool can reach.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* The file for `name`, which must be letters and digits. It may not exist; its directory does. */
MUST_USE int wallet_path(const char *name, char **out, struct error *err);

/* Makes the file hold `token`. Whenever that takes a write, expired tokens are thrown away. */
MUST_USE int wallet_put(const char *path, const char *token, struct error *err);

/* ERR_NOT_FOUND if there is no such file. The caller wipes *out. */
MUST_USE int wallet_get(const char *path, char **out, struct error *err);

/* By its own word, unverified. */
bool wallet_has_expired(const char *token);
