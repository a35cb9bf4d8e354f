/*
 * What `writ run` asks of a supervisor: the options, and the caller's streams, directory and
 * variables. From inside a sandbox, all of it is untrusted.
 */
#pragma once

#include "executor/run/run.h"

/* The fields are those of run_options, owned. */
struct order {
    char *token;
    struct strings command;
    char *shell;
    char *worktree;
    char *backend;
    char *team;
    char *join;
    struct strings home_seeds; /* absolute and normal */
    int64_t timeout_ms;
    bool detach;
    bool force;
    bool no_ask;
    int64_t ask_timeout_ms;

    char *directory; /* NULL if it has been removed */
    struct strings environment;
    int stdio[3];
};

#define ORDER_INIT              \
    {                           \
        .stdio = { -1, -1, -1 } \
    }

MUST_USE int order_send(int channel, const struct run_options *options, struct error *err);

/* *out starts as ORDER_INIT, and needs order_done even after a failure. */
MUST_USE int order_receive(int channel, struct order *out, struct error *err);

void order_close_streams(struct order *order);
void order_done(struct order *order);
