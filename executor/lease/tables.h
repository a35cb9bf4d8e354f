/*
 * The rule tables that this host has been sent, each in a file of $WRIT_HOME under its key. A
 * request for a grant names them, and the server then leaves their rules out.
 */
#pragma once

#include "policy/decide/grant.h"

#define TABLES "rules"

/* For a request's `known_tables`. */
MUST_USE char *tables_list(void);

/* grant_from_json for the reply to such a request. It keeps the tables that are new. */
MUST_USE int tables_read_grant(const json_t *value, struct grant **out, struct error *err);
