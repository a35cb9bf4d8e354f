/* What an agent is told of its sandbox, in Markdown. */
#pragma once

#include "base/json.h"

/* `minted` is the server's object of the token. `branch` may be NULL. The caller owns the text. */
MUST_USE char *briefing_write(const json_t *minted, const char *root, const char *branch);
