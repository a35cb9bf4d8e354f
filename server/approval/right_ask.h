/* Asks for a right, which an approval grants to the token, as `writ ask` makes them. */
#pragma once

#include "policy/rules/decision.h"
#include "server/state/token_entry.h"

/*
 * Decides on the allow `right` for the open entry: an allow if the token has it, and an ask if a
 * grant would give it. ERR_DENIED, with the cause, if nobody could grant it or a grant would be of
 * no use. `repo`, which may be NULL, is where a token for any repository would use it, and
 * `project` is as in struct chain.
 */
MUST_USE int right_ask_decide(const struct policy *policy, const struct token_entry *asker,
                              const char *repo, const struct rights *project, const char *right,
                              struct decision *out, struct error *err);
