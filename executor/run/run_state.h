/* What a supervisor knows of its run. Each stage fills in its part. */
#pragma once

#include "executor/backends/spare.h"
#include "executor/guard/sweep.h"
#include "executor/run/lease.h"
#include "executor/run/order.h"
#include "executor/run/publisher.h"
#include "tokens/claims.h"

struct run {
    const struct run *outer; /* the run whose command asked for this one, or NULL */
    int front;               /* -1 once the run is detached */
    struct order order;
    json_t *report;

    /* admit */
    struct claims claims;
    const struct backend *backend;
    char *writ_home;
    char *home;
    char *repo;
    char *worktree_name;
    struct lease lease;
    struct spare *spare; /* or NULL */

    /* launch */
    struct worktree *worktree;
    struct guard *guard;
    int home_lock;
    int join_listener;
    pid_t gateway;
    struct egress *egress; /* or NULL */
    struct publisher publisher;
    struct strings cgroups;
    struct sandbox *sandbox;
    int64_t started_ms;
};

MUST_USE struct run run_new(const struct run *outer, int front);

/* Tells the user, on the front's standard error or in a detached run's log. Never blocks. */
PRINTF(2, 3) void run_notice(const struct run *run, const char *format, ...);

/* After the grant has changed: fails if a path or variable in use is no longer allowed. */
MUST_USE int run_follow_grant(struct run *run, struct error *err);

/* Borrows from the run. */
struct plan_setting run_setting(const struct run *run);

/* Reports each denied path that is moved aside. */
struct guard_listener run_guard_listener(struct run *run);

/* When the tree freezes and when it ends, as things stand. */
struct sandbox_term run_term(const struct run *run);

void run_done(struct run *run);
