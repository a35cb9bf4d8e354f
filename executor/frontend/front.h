/*
 * The side of a run that the caller sees: it passes signals, keys, output and a person's answers.
 */
#pragma once

#include "executor/frontend/approval_front.h"
#include "executor/protocol/report.h"

/* Serves the supervisor at the other end of `channel` until its report. The caller owns *out. */
MUST_USE int front_serve(int channel, const struct approver *approver, struct run_result *out,
                         struct error *err);
