/* `writ` inside a run: putting a question about the run's own token to its supervisor. */
#pragma once

#include "base/json.h"
#include "cli/kit/arguments.h"

/*
 * Sends one of the questions of executor/gateway/inquiry.h, and waits for the reply, which the
 * caller owns. Leaves *reply NULL if this is outside any run or the credential is another token:
 * then the question is for the server.
 */
MUST_USE int own_run_inquire(const struct arguments *arguments, const char *type,
                             const json_t *body, json_t **reply, struct error *err);

/* The same for the token `token_id`, or with NULL for whichever the run has. */
MUST_USE int own_run_send(const char *type, const json_t *body, const char *token_id,
                          json_t **reply, struct error *err);

/* Fails with a message that says what works inside a run. `what` is the start of it. */
MUST_USE int own_run_refuse(const char *what, struct error *err);
