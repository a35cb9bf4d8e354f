/* Putting a backup in the place of this home's database. See docs/reference/server.md. */
#pragma once

#include "base/json.h"
#include "server/options.h"

/* The caller owns *outcome, which is what the audit log gets too. */
MUST_USE int restore(const struct server_options *options, json_t **outcome, struct error *err);
