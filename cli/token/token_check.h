/* Asking whether a token may do something, with what this machine knows of its repository. */
#pragma once

#include "cli/kit/session.h"

/*
 * `question` is a body for POST /v1/check, which this changes. A read or a write is judged as a run
 * would find the files. Where the repository is not at hand, the server judges the name alone.
 */
MUST_USE int token_check(struct session *session, json_t *question, json_t **out,
                         struct error *err);

/* Adds the fields that each of the token's checks needs: the repository, and its writ.json. */
MUST_USE int token_check_fields(const char *token, json_t *question, struct error *err);
