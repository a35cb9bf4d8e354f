/* The front's side of an ask: it prompts if it can, and otherwise says how to approve. */
#pragma once

#include "executor/frontend/approval_prompt.h"
#include "executor/run/run.h"

/* `approver` may be NULL. */
void approval_announce(struct prompt *prompt, const struct approver *approver, json_t *approval);

/* Passes on the person's answer, if `source` has brought one. */
void approval_relay(struct prompt *prompt, const struct approver *approver,
                    const struct pollfd *source);

/* `approval` is as the supervisor last saw it. */
void approval_conclude(struct prompt *prompt, const json_t *approval);
