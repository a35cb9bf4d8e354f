/* Stage 1, verify: check the token here, and settle where and on which backend it is to run. */
#pragma once

#include "client/client.h"
#include "executor/backends/backend.h"
#include "executor/protocol/order.h"
#include "project/project.h"
#include "tokens/claims.h"

/* After a failure it has what was settled until then, for the report. The zero value is empty. */
struct verified {
    struct client *client;
    struct claims claims;
    const struct backend *backend;
    char *backend_reason; /* why the default was passed over, or NULL */
    char *repo;
    char *home;
    char *worktree_name;
    char *writ_home;
    struct project project;
};

/* `outer` is the run from whose sandbox the order comes, or NULL. */
MUST_USE int run_verify(const struct order *order, const struct outer_run *outer,
                        struct verified *out, struct error *err);

void verified_done(struct verified *verified);
