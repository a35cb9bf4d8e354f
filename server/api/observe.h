/* What is counted and logged of each call. */
#pragma once

#include "server/api/call.h"

/* Once its outcome is known. */
void observe_call(const struct call *call);

/* Names each route's counters. Before any call. */
void observe_start(struct metrics *metrics);
