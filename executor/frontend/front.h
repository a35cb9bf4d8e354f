/*
 * The side of a run that the caller sees: it passes signals, keys, output and a person's answers.
 */
#pragma once

#include "executor/run/run.h"

/* Serves the supervisor at the other end of `channel` until its report, which the caller owns. */
MUST_USE int front_serve(int channel, const struct approver *approver, json_t **report,
                         struct error *err);
