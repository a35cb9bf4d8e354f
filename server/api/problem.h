/* Errors as problem documents (RFC 9457). */
#pragma once

#include "base/json.h"
#include "server/http/http.h"

unsigned problem_status(enum error_code code);

/* Adds the WWW-Authenticate header that a 401 needs. */
void problem_challenge(struct exchange *exchange, enum error_code code);

/* `members` adds to the document, and may be NULL. */
void problem_reply(struct exchange *exchange, const struct error *err, json_t *members);

/* 405 if the path has other `methods`, and 404 if that is empty. */
void problem_reply_no_route(struct exchange *exchange, const char *methods);
