/* The side of a run that the caller sees: it passes signals, keys and output, and has no power. */
#pragma once

#include "base/json.h"

/* Serves the supervisor at the other end of `channel` until its report, which the caller owns. */
MUST_USE int front_serve(int channel, json_t **report, struct error *err);
