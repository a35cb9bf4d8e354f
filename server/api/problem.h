/* Errors as problem documents (RFC 9457). */
#pragma once

#include "base/json.h"
#include "server/http/http.h"

/* `members` adds to the document, and may be NULL. */
void problem_reply(struct exchange *exchange, const struct error *err, json_t *members);

/* 405 if the path has other methods, and otherwise 404. */
void problem_reply_no_route(struct exchange *exchange);
