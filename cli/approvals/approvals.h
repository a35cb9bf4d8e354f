/* What the approvals verbs, and the prompt of `writ run`, share. */
#pragma once

#include "cli/kit/lookup.h"
#include "executor/frontend/approval_front.h"

/* Answers with admin.token, which it reads only when it is called. */
extern const struct approver approver_admin;

/* `verb` is "approve", "deny" or "withdraw". `scope`, `reason` and `out` may be NULL. */
MUST_USE int approvals_answer(struct session *session, const char *id, const char *verb,
                              const char *scope, const char *reason, json_t **out,
                              struct error *err);

/* A whole verb that answers the approval which its operand names. Gives the exit status. */
MUST_USE int approvals_run_answer(const struct arguments *arguments, const char *verb,
                                  struct error *err);
