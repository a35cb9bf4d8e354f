/*
 * What `writ run` asks of a supervisor: the options, and the caller's streams, directory and
 * variables. From inside a sandbox, all of it is untrusted.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/strings.h"

/* How a run treats what needs approval. */
struct ask_terms {
    bool never_wait;    /* --no-ask */
    int64_t timeout_ms; /* 0 is the server's default */
};

/* Everything is borrowed. Only `token`, and `command` or `shell`, must be set. */
struct run_options {
    const char *token;
    struct strings command;
    const char *shell; /* a line for sh -c */
    const char *worktree;
    const char *backend;
    const char *team;
    const char *join; /* the run whose loopback to share */
    struct strings home_seeds;
    int64_t timeout_ms;
    bool detach; /* return once the command has started; its output goes to a log */
    bool force;
    bool trace;
    bool no_setup;   /* leave out the setup of writ.json */
    bool is_setup;   /* this run is that setup, and starts at the root. No flag sets it */
    bool moves_home; /* $HOME leads to the private home by a path that no right can cover */
    struct ask_terms ask;
};

/* The run from whose sandbox an order comes. Borrowed. */
struct outer_run {
    const char *id;
    const char *token_id;
    const char *repo;
    const char *home;
};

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
    bool trace;
    bool no_setup;
    bool is_setup;
    bool moves_home;
    struct ask_terms ask;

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
