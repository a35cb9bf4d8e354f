/*
 * Nesting. A command whose token may delegate gets that token, `writ`, and two sockets: one leads
 * to the server, for that token's subtree alone, and one starts sibling sandboxes.
 */
#pragma once

#include "executor/manifest/manifest.h"
#include "executor/run/run_state.h"

#define GATEWAY_SERVER DESTINATION_GATEWAY
#define GATEWAY_EXECUTOR MANIFEST_RUNTIME "/executor.sock"

/* Does nothing for a token that cannot delegate. */
MUST_USE int gateway_start(struct run *run, struct manifest *manifest, struct error *err);

void gateway_stop(struct run *run);
