/* The front's side of asks: it prompts for one at a time if it can, and else says how to approve.
 */
#pragma once

#include "executor/frontend/approval_prompt.h"

/* The credential of the person at the terminal. The front calls these, and never the supervisor. */
struct approver {
    bool (*may_approve)(const char *id);
    int (*answer)(const char *id, const char *verb, const char *scope, struct error *err);
};

/* Set `approver`, which may be NULL, and leave the rest zero. */
struct front_asks {
    const struct approver *approver;
    struct prompt prompt;
    json_t *queue; /* of the approvals that wait for the prompt, or NULL */
};

void approval_announce(struct front_asks *asks, json_t *approval);

/* Passes on the person's answer, if `source` has brought one. */
void approval_relay(struct front_asks *asks, const struct pollfd *source);

/* `approval` is as the supervisor last saw it. */
void approval_conclude(struct front_asks *asks, const json_t *approval);

void front_asks_done(struct front_asks *asks);
