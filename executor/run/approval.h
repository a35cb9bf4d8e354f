/* The supervisor's side of an ask at admission. */
#pragma once

#include "executor/run/run_state.h"

/*
 * After admission has refused `request` because `action` needs approval: asks, tells the front, and
 * waits. On success the approval has been added to `request`, which is to be sent again.
 */
MUST_USE int approval_obtain(struct run *run, json_t *request, const char *action,
                             const char *resource, struct error *err);
