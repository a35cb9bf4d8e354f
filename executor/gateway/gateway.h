/*
 * Nesting. A command whose token may delegate gets that token and two sockets: one leads
 * to the server, for that token's subtree alone, and one starts sibling sandboxes.
 */
#pragma once

#include "executor/backends/backend.h"
#include "executor/lease/lease.h"
#include "executor/protocol/caller.h"
#include "executor/protocol/order.h"

#define GATEWAY_SERVER DESTINATION_GATEWAY
#define GATEWAY_EXECUTOR MANIFEST_RUNTIME "/executor.sock"

/* Borrowed. */
struct gateway_setting {
    struct lease *lease;
    const struct caller *caller;
    const struct backend *backend;
    const char *writ_home;
    struct outer_run run; /* this one, as those that it starts see it */
    supervisor_spawner *spawn;
};

struct gateway;

/* Leaves *out NULL if the run needs no process. It needs gateway_stop even after a failure. */
MUST_USE int gateway_start(const struct gateway_setting *setting, struct manifest *manifest,
                           struct gateway **out, struct error *err);

void gateway_stop(struct gateway **gateway);
