/*
 * A second seccomp filter, for what namespaces would have made harmless. It refuses some calls, and
 * holds others for the warden.
 */
#pragma once

#include "base/error.h"

/* For this process and all that it starts. Gives the descriptor that hears of calls, or -1. */
MUST_USE int filter_set(struct error *err);
