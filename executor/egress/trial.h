/* Whether a run can have the network here, found by trying. */
#pragma once

#include "executor/backends/backend.h"

/*
 * Starts a sandbox and takes over a connection in it, as a run would. Nothing leaves its loopback.
 * *redirects says that this was done without a seccomp listener.
 */
MUST_USE int egress_try(const struct backend *backend, bool *redirects, struct error *err);
